/* Setting an option that has no bearing on held bytes leaves them in the queue. */
#include "../support/program.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

static void set_harmless_option(int fd)
{
    struct timeval timeout = {.tv_sec = 30};
    if (told("SO_SNDTIMEO"))
        MUST(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout));
    if (told("SO_RCVTIMEO"))
        MUST(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
    if (told("SO_KEEPALIVE"))
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    if (told("SO_RCVBUF"))
        set_option(fd, SOL_SOCKET, SO_RCVBUF, 1 << 16);
    if (told("SO_RCVLOWAT"))
        set_option(fd, SOL_SOCKET, SO_RCVLOWAT, 1);
    if (told("TCP_KEEPIDLE"))
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    if (told("TCP_QUICKACK"))
        set_option(fd, IPPROTO_TCP, TCP_QUICKACK, 1);
    if (told("TCP_USER_TIMEOUT"))
        set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 30000);
}

void program(void)
{
    struct link *link = link_open();
    /* The window may end at any moment, so one batch that outlasts the call is proof enough. */
    int tries = 0;
    do {
        CHECK_THAT(tries++, <, 4 * ROUNDS);
        link_hold(link, IN_QUEUE);
        set_harmless_option(link->near);
    } while (!link_is_held(link, IN_QUEUE));
    link_receive_all(link);
}
