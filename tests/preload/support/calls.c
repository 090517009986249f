#include "calls.h"

#include "glibc.h"
#include "tests/support/raw.h"

#include <fcntl.h>
#include <string.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <unistd.h>

static ssize_t send_from_file(int fd, const char *bytes, size_t size)
{
    int file = MUST(RAW(memfd_create, "text", 0));
    MUST(RAW(pwrite64, file, bytes, size, 0));
    ssize_t sent = way("sendfile")     ? sendfile(fd, file, NULL, size)
                   : way("sendfile64") ? sendfile64(fd, file, NULL, size)
                                       : syscall(SYS_sendfile, fd, file, NULL, size);
    RAW(close, file);
    return sent;
}

static ssize_t send_from_pipe(int fd, const char *bytes, size_t size)
{
    int ends[2] = {-1, -1};
    MUST(RAW(pipe2, ends, 0));
    MUST(RAW(write, ends[1], bytes, size));
    ssize_t sent = way("splice") ? splice(ends[0], NULL, fd, NULL, size, 0)
                                 : syscall(SYS_splice, ends[0], NULL, fd, NULL, size, 0);
    RAW(close, ends[0]);
    RAW(close, ends[1]);
    return sent;
}

/* The result of a call for one of many messages, as that of a call for one. */
static ssize_t length_of_only(long count, const struct mmsghdr *message)
{
    return count == 1 ? (ssize_t)message->msg_len : -1;
}

ssize_t write_somehow(int fd, char *bytes, size_t size)
{
    struct iovec parts[] = {{bytes, size / 2}, {NULL, 0}, {bytes + size / 2, size - size / 2}};
    struct mmsghdr many = {.msg_hdr = {.msg_iov = parts, .msg_iovlen = 3}};
    if (way("writev"))
        return writev(fd, parts, 3);
    if (way("send"))
        return send(fd, bytes, size, MSG_NOSIGNAL);
    if (way("sendto"))
        return sendto(fd, bytes, size, MSG_DONTWAIT, NULL, 0);
    if (way("sendmsg"))
        return sendmsg(fd, &many.msg_hdr, 0);
    if (way("__write"))
        return GLIBC(__write)(fd, bytes, size);
    if (way("__send"))
        return GLIBC(__send)(fd, bytes, size, 0);
    if (way("sendfile") || way("sendfile64") || way("SYS_sendfile"))
        return send_from_file(fd, bytes, size);
    if (way("splice") || way("SYS_splice"))
        return send_from_pipe(fd, bytes, size);
    if (way("sendmmsg"))
        return length_of_only(sendmmsg(fd, &many, 1, 0), &many);
    if (way("pwritev2"))
        return GLIBC(pwritev2)(fd, parts, 3, -1, 0);
    if (way("pwritev64v2"))
        return GLIBC(pwritev64v2)(fd, parts, 3, -1, 0);
    if (way("SYS_write"))
        return syscall(SYS_write, fd, bytes, size);
    if (way("SYS_writev"))
        return syscall(SYS_writev, fd, parts, 3);
    if (way("SYS_sendto"))
        return syscall(SYS_sendto, fd, bytes, size, 0, NULL, 0);
    if (way("SYS_sendmsg"))
        return syscall(SYS_sendmsg, fd, &many.msg_hdr, 0);
    if (way("SYS_sendmmsg"))
        return length_of_only(syscall(SYS_sendmmsg, fd, &many, 1, 0), &many);
    if (way("SYS_pwritev2")) {
        skip_on(ON_QEMU, "qemu-user lacks this system call");
        return syscall(SYS_pwritev2, fd, parts, 3, -1L, -1L, 0);
    }
    way("write");
    return write(fd, bytes, size);
}

ssize_t read_somehow(int fd, char *bytes, size_t size)
{
    struct iovec part = {bytes, size};
    struct mmsghdr many = {.msg_hdr = {.msg_iov = &part, .msg_iovlen = 1}};
    if (way("readv"))
        return readv(fd, &part, 1);
    if (way("recv"))
        return recv(fd, bytes, size, 0);
    if (way("recvfrom"))
        return recvfrom(fd, bytes, size, 0, NULL, NULL);
    if (way("recvmsg"))
        return recvmsg(fd, &many.msg_hdr, 0);
    if (way("recvmmsg"))
        return length_of_only(recvmmsg(fd, &many, 1, 0, NULL), &many);
    if (way("preadv2"))
        return GLIBC(preadv2)(fd, &part, 1, -1, 0);
    if (way("__read"))
        return GLIBC(__read)(fd, bytes, size);
    if (way("__read_chk"))
        return GLIBC(__read_chk)(fd, bytes, size, size);
    if (way("__recv_chk"))
        return GLIBC(__recv_chk)(fd, bytes, size, size, 0);
    if (way("__recvfrom_chk"))
        return GLIBC(__recvfrom_chk)(fd, bytes, size, size, 0, NULL, NULL);
    way("read");
    return read(fd, bytes, size);
}

static int epoll_somehow(int fd, int milliseconds, const struct timespec *limit)
{
    int poller = MUST(epoll_create1(0));
    struct epoll_event event = {.events = EPOLLIN};
    MUST(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event));
    int ready = way("epoll_wait")    ? epoll_wait(poller, &event, 1, milliseconds)
                : way("epoll_pwait") ? epoll_pwait(poller, &event, 1, milliseconds, NULL)
                                     : GLIBC(epoll_pwait2)(poller, &event, 1, limit, NULL);
    if (ready < 0 && errno == ENOSYS)
        skip("this kernel or emulator lacks epoll_pwait2");
    RAW(close, poller);
    return ready;
}

int poll_somehow(int fd, int milliseconds)
{
    struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    struct pollfd watched = {.fd = fd, .events = POLLIN};
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(fd, &readable);
    if (way("ppoll"))
        return ppoll(&watched, 1, &limit, NULL);
    if (way("select"))
        return select(fd + 1, &readable, NULL, NULL,
                      &(struct timeval){limit.tv_sec, limit.tv_nsec / 1000});
    if (way("pselect"))
        return pselect(fd + 1, &readable, NULL, NULL, &limit, NULL);
    if (way("epoll_wait") || way("epoll_pwait") || way("epoll_pwait2"))
        return epoll_somehow(fd, milliseconds, &limit);
    if (way("__poll"))
        return GLIBC(__poll)(&watched, 1, milliseconds);
    if (way("__poll_chk"))
        return GLIBC(__poll_chk)(&watched, 1, milliseconds, sizeof watched);
    if (way("__ppoll_chk"))
        return GLIBC(__ppoll_chk)(&watched, 1, &limit, NULL, sizeof watched);
    way("poll");
    return poll(&watched, 1, milliseconds);
}

struct parcel {
    struct mmsghdr many;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *prepare(struct parcel *parcel)
{
    *parcel = (struct parcel){.part = {&parcel->byte, 1},
                              .many.msg_hdr = {.msg_iov = &parcel->part,
                                               .msg_iovlen = 1,
                                               .msg_control = parcel->control,
                                               .msg_controllen = sizeof parcel->control}};
    return (struct cmsghdr *)parcel->control;
}

void send_descriptor(int channel, int fd)
{
    struct parcel parcel;
    struct cmsghdr *header = prepare(&parcel);
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if (way("sendmmsg"))
        MUST(sendmmsg(channel, &parcel.many, 1, 0));
    else if (way("SYS_sendmsg"))
        MUST(syscall(SYS_sendmsg, channel, &parcel.many.msg_hdr, 0));
    else
        MUST(sendmsg(channel, &parcel.many.msg_hdr, 0));
}

int receive_descriptor(int channel)
{
    struct parcel parcel;
    struct cmsghdr *header = prepare(&parcel);
    CHECK_THAT(recvmsg(channel, &parcel.many.msg_hdr, 0), ==, 1);
    CHECK_THAT(header->cmsg_type, ==, SCM_RIGHTS);
    int fd;
    memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
}
