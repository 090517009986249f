/* Sockets over IPv4, and clients of Unix sockets. What cannot go on ends the program with a
 * message. */
#ifndef EXAMPLES_NET_H
#define EXAMPLES_NET_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/un.h>

#define LOOPBACK "127.0.0.1"

union net_peer {
    struct sockaddr any;
    struct sockaddr_in inet;
    struct sockaddr_un local;
};

struct sockaddr_in net_address(const char *host, unsigned port);
/* `address` may also be the path of a Unix socket, which has a slash and needs no port. */
union net_peer net_peer(const char *address, unsigned port);
/* For port 0, takes a free one and prints it on a line of its own. Accepting does not block. */
int net_listen(struct sockaddr_in address);
/* A blocking socket with TCP_NODELAY. Gives a server that is starting `patience` seconds. */
int net_connect(union net_peer peer, double patience);
/* A blocking UDP socket. */
int net_connect_datagrams(struct sockaddr_in address);
void net_no_delay(int fd);
void net_send_all(int fd, const void *data, size_t size);
/* Data segments received so far, from TCP_INFO; 0 for another protocol. */
uint64_t net_packets_received(int fd);
void net_raise_file_limit(void);

int net_epoll(void);
void net_watch(int epoll, int operation, int fd, uint32_t events, void *owner);

#endif
