/* Families of libc calls, of which the scenario's way picks one. */
#ifndef CALLS_H
#define CALLS_H

#include <sys/types.h>

#define WRITE_CALLS "write writev send sendto sendmsg __write __send"
/* Those that reach a socket without being held. */
#define OTHER_WRITE_CALLS                                                                       \
    "sendfile sendfile64 splice sendmmsg pwritev2 pwritev64v2 SYS_write SYS_writev SYS_sendto " \
    "SYS_sendmsg SYS_sendmmsg SYS_sendfile SYS_splice SYS_pwritev2"
#define READ_CALLS                                                                    \
    "read readv recv recvfrom recvmsg recvmmsg preadv2 __read __read_chk __recv_chk " \
    "__recvfrom_chk"
#define POLL_CALLS                                                                     \
    "poll ppoll select pselect epoll_wait epoll_pwait epoll_pwait2 __poll __poll_chk " \
    "__ppoll_chk"

/* Each falls back on the first of its family if the way is about something else. */
ssize_t write_somehow(int fd, char *bytes, size_t size);
ssize_t read_somehow(int fd, char *bytes, size_t size);
/* Waits for `fd` to be readable. */
int poll_somehow(int fd, int milliseconds);

/* SCM_RIGHTS over a Unix socket: by sendmsg, or by the way sendmmsg or SYS_sendmsg. */
void send_descriptor(int channel, int fd);
int receive_descriptor(int channel);

#endif
