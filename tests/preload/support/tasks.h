/* Threads and child processes of a scenario, and the threads that the shim adds. */
#ifndef TASKS_H
#define TASKS_H

#include "link.h"

#include <pthread.h>
#include <sys/types.h>

typedef void link_task(struct link *link);

pthread_t start_thread(link_task *task, struct link *link);
void join(pthread_t thread);

/* Forks; the child runs `task` and calls exit. */
pid_t start_child(link_task *task, struct link *link);
/* For a scenario in which a parent that has a writer forks a child that starts its own. */
void prepare_for_writers_in_children(void);
/* These two wait where no hook sees it. */
int status_of(pid_t child);
void expect_success(pid_t child);
/* A child connects a new link and runs `task`; the caller has only its peer. */
pid_t start_owner(link_task *task, struct link *link);

void on_signal(int number, void (*handler)(int), int flags);
/* SIGALRM, again and again; 0 stops it. */
void set_alarm(long microseconds);

/* Threads in this process, also those that have only just been created. */
int thread_count(void);
/* The ids of the shim's threads, as far as they have named themselves; room for WRITERS_MAX. */
int find_writers(pid_t *writers);
int writer_count(void);
bool is_asleep(pid_t thread);
long times_asleep(pid_t thread);
int open_descriptors(void);

#endif
