#include "socket/sole_owner.h"

#include "socket/shard.h"

#include <sys/stat.h>

/* The nanoseconds of a time that is a mark. In the access time, it means "never alone". */
#define MARK 0x0f01ded

static const struct timespec unchanged = {.tv_nsec = UTIME_OMIT};

static bool set_times(int fd, struct timespec access, struct timespec modification)
{
    struct timespec times[] = {access, modification};
    return KERNEL(SYS_utimensat, fd, NULL, times, 0) == 0;
}

void sole_owner_announce(struct socket *socket, int fd)
{
    /* Under a ban, another thread may be forking. */
    if (!atomic_load(&holdings.bans) && socket_was_given_to_one(socket) &&
        live_setting(SETTING_ENABLED) && socket_is_switched_on(socket))
        set_times(fd, unchanged, (struct timespec){writefold_control.counted_pid, MARK});
}

void sole_owner_note_passing(const struct socket *socket, int fd)
{
    /* The receiver cannot always tell this process from the first sender, whose mark may come
     * later. */
    if (socket_has(socket, TRAIT_SHARED))
        set_times(fd, (struct timespec){0, MARK}, unchanged);
}

void sole_owner_check(struct socket *socket)
{
    int32_t giver = socket_giver(socket);
    struct stat status = {0};
    if (!giver || !socket_is_time_to_ask(socket) || KERNEL(SYS_fstat, socket->fd, &status) ||
        status.st_mtim.tv_sec != giver || status.st_mtim.tv_nsec != MARK ||
        status.st_atim.tv_nsec == MARK || atomic_load(&holdings.bans) || !socket_giver(socket))
        return;
    /* The mark must not be found again, should the socket come back from that process. */
    if (set_times(socket->fd, unchanged, (struct timespec){0}))
        socket_mark_private(socket);
}
