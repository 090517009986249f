/* Questions to the kernel about a descriptor of any kind. None of them keeps state. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Differs between any two sockets; 0 for what is no socket. */
uint64_t inspect_identity(int fd);
bool inspect_is_nonblocking(int fd);
bool inspect_is_readable(int fd);
/* The one call here that sleeps, for at most `timeout`. */
bool inspect_await_writable(int fd, uint64_t timeout);
/* SO_SNDTIMEO, or FOREVER. */
uint64_t inspect_send_timeout(int fd);
