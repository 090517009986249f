/* The steps that a write to a UDP socket takes beside those of any write, in their order. */
#pragma once

#include "calls/outgoing.h"

/* Before any lock, since the program's pointers may be bad. It takes `parts` from a write that can
 * only be passed on. */
void datagram_prepare(struct outgoing *write, struct envelope *envelope);

/* These need the socket's lock, and a write that has an envelope. */
void datagram_show_to_policy(const struct outgoing *write, struct policy_write *seen);
/* Whether the kernel is expected to take it. A held write cannot report an error. */
bool datagram_is_sure_to_leave(const struct outgoing *write, uint64_t now);
/* After check_may_hold(): applies WRITEFOLD_PORTS. */
bool datagram_is_admitted(const struct outgoing *write);

/* Before it goes direct: sees to it that it does not fail because of datagrams that were held. */
void datagram_forgive_refusal(struct socket *socket);

/* After the real call. It keeps errno. */
void datagram_note_result(const struct envelope *envelope, ssize_t result);
