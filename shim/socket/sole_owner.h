/*
 * A server often forks or passes a connection to one worker, and closes its own copy. The worker's
 * socket is then shared no longer, but the kernel does not say so. So the process that lets go of
 * it leaves word on the socket itself: a read lock on the byte whose offset is its process id.
 *
 * These need the socket's lock.
 */
#pragma once

#include "socket/socket.h"

/* Before this process closes its last descriptor for it. */
void sole_owner_announce(struct socket *socket, int fd);
/* Before it is sent to another process. */
void sole_owner_note_passing(struct socket *socket, int fd);
/* Before a write to a shared socket. Now and then it looks for that word. */
void sole_owner_check(struct socket *socket);
