/*
 * A second program, from the same folder, that shares a block of memory with its starter. One of
 * the two runs under the shim and the other judges it; the shim sees nothing of what they tell
 * each other, so their talk flushes nothing.
 */
#ifndef STRESS_COMPANION_H
#define STRESS_COMPANION_H

#include <semaphore.h>
#include <stddef.h>
#include <sys/types.h>

/* Zeroed memory that companions can map, and its descriptor. */
void *board_create(size_t size, int *fd);
/*
 * `name` may also be an absolute path. `preload` becomes LD_PRELOAD; with NULL there is none.
 * The companion dies with its starter.
 */
pid_t companion_start(const char *name, const char *preload, int board_fd);
/* Fails unless the wait status is that of a clean exit. */
void companion_check_status(const char *name, int status);
void companion_finish(const char *name, pid_t pid);

/* In the companion: the board and, unless `fd` is NULL, its descriptor. */
void *board_join(int argc, char **argv, int *fd);

void semaphore_create(sem_t *semaphore);
void semaphore_take(sem_t *semaphore);

#endif
