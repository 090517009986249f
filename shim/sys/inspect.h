/* Questions to the kernel about a descriptor of any kind. None of them keeps state. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Differs between any two sockets; 0 for what is no socket. */
uint64_t inspect_identity(int fd);
bool inspect_is_nonblocking(int fd);
bool inspect_closes_on_exec(int fd);
/* A regular file or a disk, which is always readable. */
bool inspect_is_file(int fd);
/* The process at the other end of a Unix socket, or 0. */
int32_t inspect_peer_process(int fd);
bool inspect_is_readable(int fd);
/* The one call here that sleeps, for at most `timeout`. */
bool inspect_await_writable(int fd, uint64_t timeout);
/* SO_SNDTIMEO, or FOREVER. */
uint64_t inspect_send_timeout(int fd);

#define INSPECT_UNKNOWN UINT32_MAX
/* Counts the open descriptors from `first` on, and calls any `visit` for each. It stops soon after
 * `most` of them. It needs /proc. */
uint32_t inspect_each_descriptor(int first, uint32_t most, void (*visit)(int fd));
