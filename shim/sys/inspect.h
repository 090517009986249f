/* Questions to the kernel about a descriptor, a file or a thread. None of them keeps state. */
#pragma once

#include "common/settings.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* Differs between any two sockets; 0 for what is no socket. */
uint64_t inspect_identity(int fd);
/* For the arguments of socket(). */
enum protocol_id inspect_protocol_of(int domain, int type, int protocol);
enum protocol_id inspect_protocol(int fd);
/* An address of either family fits, with the port in one place. All zero if there is none. */
struct sockaddr_in6 inspect_local_address(int fd);
struct sockaddr_in6 inspect_peer_address(int fd);
bool inspect_is_nonblocking(int fd);
bool inspect_closes_on_exec(int fd);
/* A regular file or a disk, which is always readable. */
bool inspect_is_file(int fd);
/* The process at the other end of a Unix socket, or 0. */
int32_t inspect_peer_process(int fd);
bool inspect_is_readable(int fd);
bool inspect_is_hung_up(int fd);
/* The one call here that sleeps, for at most `timeout`. */
bool inspect_await_writable(int fd, uint64_t timeout);
/* SO_SNDTIMEO, or FOREVER. */
uint64_t inspect_send_timeout(int fd);

#define INSPECT_UNKNOWN UINT32_MAX
/* Counts the open descriptors from `first` on, and calls any `visit` for each. It stops soon after
 * `most` of them. It needs /proc. */
uint32_t inspect_each_descriptor(int first, uint32_t most, void (*visit)(int fd));

/* The start of a small file as a string, which is empty if the file cannot be read. */
void inspect_read_file(const char *path, char *text, size_t size);
/* The number that is all of such a file, or `fallback`. */
uint64_t inspect_read_count(const char *path, uint64_t fallback);

/* A thread's effective and permitted capabilities. Thread 0 is the caller. */
struct capabilities {
    uint64_t effective;
    uint64_t permitted;
};

/* False if the thread is gone. */
bool inspect_capabilities(long thread, struct capabilities *capabilities);
