#include "socket/sole_owner.h"

#include "socket/shard.h"

#include <fcntl.h>

#define NEVER_ALONE 0 /* no process has this id */

static struct flock byte_of(int32_t process, short type)
{
    return (struct flock){.l_type = type, .l_start = process, .l_len = 1};
}

void sole_owner_announce(struct socket *socket, int fd)
{
    /* Under a ban, another thread may be forking. */
    if (atomic_load(&holdings.bans) || !socket_was_given_to_one(socket) ||
        !live_setting(SETTING_ENABLED) || !socket_is_switched_on(socket))
        return;
    /* Such a lock belongs to the open socket, so it outlasts this process's close. */
    struct flock word = byte_of(writefold_control.counted_pid, F_RDLCK);
    KERNEL(SYS_fcntl, fd, F_OFD_SETLK, &word);
}

void sole_owner_note_passing(struct socket *socket, int fd)
{
    socket_note_passed(socket);
    /* The receiver cannot always tell this process from the giver, whose word may come later. */
    struct flock word = byte_of(NEVER_ALONE, F_RDLCK);
    if (socket_is_shared(socket))
        KERNEL(SYS_fcntl, fd, F_OFD_SETLK, &word);
}

static bool is_locked(const struct socket *socket, int32_t byte)
{
    struct flock word = byte_of(byte, F_WRLCK);
    return KERNEL(SYS_fcntl, socket->fd, F_GETLK, &word) == 0 && word.l_type == F_RDLCK &&
           word.l_pid == -1;
}

void sole_owner_check(struct socket *socket)
{
    int32_t giver = socket_giver(socket);
    if (!giver || !socket_is_time_to_ask(socket) || !is_locked(socket, giver) ||
        is_locked(socket, NEVER_ALONE) || atomic_load(&holdings.bans) || !socket_giver(socket))
        return;
    /* It must not be found again, should the socket come back from that process. */
    struct flock word = byte_of(giver, F_UNLCK);
    KERNEL(SYS_fcntl, socket->fd, F_OFD_SETLK, &word);
    socket_mark_private(socket);
}
