/* TCP over IPv4. What cannot go on ends the program with a message. */
#ifndef EXAMPLES_NET_H
#define EXAMPLES_NET_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOOPBACK "127.0.0.1"

struct sockaddr_in net_address(const char *host, unsigned port);
/* For port 0, takes a free one and prints it on a line of its own. Accepting does not block. */
int net_listen(struct sockaddr_in address);
/* A blocking socket with TCP_NODELAY. Gives a server that is starting `patience` seconds. */
int net_connect(struct sockaddr_in address, double patience);
void net_no_delay(int fd);
void net_send_all(int fd, const void *data, size_t size);
/* Data segments received so far, from TCP_INFO. */
uint64_t net_packets_received(int fd);
void net_raise_file_limit(void);

int net_epoll(void);
void net_watch(int epoll, int operation, int fd, uint32_t events, void *owner);

#endif
