/* Questions and orders to the kernel about a socket. None of them keeps state. */
#ifndef WRITEFOLD_TCP_H
#define WRITEFOLD_TCP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#define ROOM_UNTOLD (-1)

void tcp_start(void);

bool tcp_is_socket(int fd);
/* Connected, and not shut down for writing. */
bool tcp_can_send(int fd);
/* Either end could still be waiting for the other. */
bool tcp_is_alive(int fd);
/* Differs between any two sockets; 0 for what is no socket. */
uint64_t tcp_identity(int fd);
/* A hash of both addresses and ports; 0 for what is not connected. */
uint64_t tcp_endpoints(int fd);
void tcp_ports(int fd, uint16_t *local, uint16_t *remote);
/* Bytes that a send is sure to be allowed, short of memory pressure; or ROOM_UNTOLD. */
int64_t tcp_room(int fd);
bool tcp_has_nagle(int fd);
bool tcp_is_corked(int fd);
bool tcp_is_nonblocking(int fd);
bool tcp_is_readable(int fd);
/* The one call here that sleeps, for at most `timeout`. */
bool tcp_await_writable(int fd, uint64_t timeout);
/* SO_SNDTIMEO, or FOREVER. */
uint64_t tcp_send_timeout(int fd);

/* Options under which the program can tell single sends apart, or steers them itself. */
bool tcp_option_demotes(int level, int name, const void *value, socklen_t size);
/* Whether one of those is set already, as inherited from a listener or another process. */
bool tcp_has_demoting_option(int fd);

/* Sends what Nagle or MSG_MORE keeps back; `nagle` is the program's own setting. */
void tcp_push(int fd, bool nagle);
/* Lifts the limits on `size` more bytes; returns the value for tcp_restore_limits(). */
int tcp_lift_limits(int fd, uint32_t size);
void tcp_restore_limits(int fd, int before);
/* Ends the connection so that the peer sees an error and not a clean end, and readers wake. */
void tcp_reset_connection(int fd);

#endif
