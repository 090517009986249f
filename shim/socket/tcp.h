/* Questions and orders to the kernel about a TCP socket. None of them keeps state. */
#pragma once

#include "socket/protocol.h"

extern const struct protocol tcp_protocol;

void tcp_start(void);

bool tcp_is_socket(int fd);
/* Either end could still be waiting for the other. */
bool tcp_is_alive(int fd);
uint16_t tcp_local_port(int fd);
/* A hash, above any port, of that and the peer's address and port; 0 if it is not connected. */
uint64_t tcp_endpoints(int fd, uint16_t local_port);
void tcp_ports(int fd, uint16_t *local, uint16_t *remote);
bool tcp_has_nagle(int fd);
bool tcp_is_corked(int fd);

/* Options under which the program can tell single sends apart, or steers them itself. */
bool tcp_option_demotes(int level, int name, const void *value, socklen_t size);
/* Whether one of those is set already, as inherited from a listener or another process. */
bool tcp_has_demoting_option(int fd);

/* Lifts the limits on `size` more bytes; returns the value for tcp_restore_limits(). */
int tcp_lift_limits(int fd, uint32_t size);
void tcp_restore_limits(int fd, int before);
