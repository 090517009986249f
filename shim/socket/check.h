/* Asks the kernel and the settings whether the shim may act on a socket. All need its lock. */
#pragma once

#include "socket/socket.h"

/* Only for a socket that is about to hold, so that one which never does costs no system call. */
bool check_may_hold(struct socket *socket);
/* Whether Nagle is on, and the shim may push past it. */
bool check_may_push(struct socket *socket);
/* Makes sure of TRAIT_NAGLE, since a push ends by setting the option to that. */
void check_nagle(struct socket *socket);
/* For a TCP socket with a batch: whether a kill is likely to reset the connection, and so to
 * discard what is corked. */
bool check_kill_would_reset(struct socket *socket);
