/* Questions and orders to the kernel about a TCP socket. None of them keeps state. */
#pragma once

#include "socket/protocol.h"

extern const struct protocol tcp_protocol;

uint16_t tcp_local_port(int fd);
/* A hash, above any port, of that and the peer's address and port; 0 if it is not connected. */
uint64_t tcp_endpoints(int fd, uint16_t local_port);
bool tcp_has_nagle(int fd);
bool tcp_is_corked(int fd);
/* Sends what Nagle or MSG_MORE keeps back; `nagle` is the program's own setting. */
void tcp_push(int fd, bool nagle);

/* Lifts TCP_NOTSENT_LOWAT, and returns the value for tcp_restore_mark(). */
int tcp_lift_mark(int fd);
void tcp_restore_mark(int fd, int before);
