/*
 * The linker's --wrap puts these functions between the shim and the kernel. They run under the
 * shim's locks and in signal handlers, so they use only atomics and call no hooked function.
 */
#include "faults.h"

#include "tests/support/raw.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define EXPORTED __attribute__((visibility("default")))

enum knob {
    KNOB_SHORT,
    KNOB_EAGAIN,
    KNOB_EINTR,
    KNOB_ENOBUFS,
    KNOB_STALL,
    KNOB_ALARM,
    KNOB_MAP,
    KNOB_THREAD,
    KNOB_EIO,
    KNOB_RATES, /* the knobs above are percentages */
    KNOB_FD = KNOB_RATES,
    KNOB_UNREACHABLE,
    KNOB_LIMIT,
    KNOB_SEED,
    KNOB_COUNT,
};

static const char *const knob_names[KNOB_COUNT] = {
    "short",  "eagain", "eintr", "enobufs",     "stall", "alarm", "map",
    "thread", "eio",    "fd",    "unreachable", "limit", "seed",
};

static atomic_long knobs[KNOB_COUNT];
static atomic_long injected;
static atomic_ulong draws;

/* Relaxed throughout: ordering here would hide the shim's own races from ThreadSanitizer. */
static long knob(enum knob which)
{
    return atomic_load_explicit(&knobs[which], memory_order_relaxed);
}

static uint64_t draw(void)
{
    uint64_t value = atomic_fetch_add_explicit(&draws, 1, memory_order_relaxed);
    value += (uint64_t)knob(KNOB_SEED) << 32;
    for (int round = 0; round < 3; round++) {
        value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
        value ^= value >> 29;
    }
    return value;
}

static bool strikes(enum knob fault)
{
    if (knob(fault) == 0 || (long)(draw() % 100) >= knob(fault))
        return false;
    long count = atomic_load_explicit(&injected, memory_order_relaxed);
    while (count < knob(KNOB_LIMIT)) {
        if (atomic_compare_exchange_weak_explicit(&injected, &count, count + 1,
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    }
    return false;
}

/* Returns what follows the entry, or NULL if the entry is bad. */
static const char *parse_entry(const char *entry, long *values)
{
    size_t length = strcspn(entry, "=");
    for (enum knob which = 0; which < KNOB_COUNT && entry[length]; which++) {
        if (strlen(knob_names[which]) != length || memcmp(entry, knob_names[which], length) != 0)
            continue;
        const char *digits = entry + length + 1;
        char *end;
        values[which] = strtol(digits, &end, 10);
        if (end == digits || (*end && *end != ','))
            return NULL;
        return *end ? end + 1 : end;
    }
    return NULL;
}

EXPORTED void faults_plan(const char *plan)
{
    long values[KNOB_COUNT] = {[KNOB_FD] = -1, [KNOB_LIMIT] = LONG_MAX};
    for (const char *entry = plan; *entry;) {
        entry = parse_entry(entry, values);
        if (!entry) {
            fprintf(stderr, "bad fault plan \"%s\": see tests/preload/faults/faults.h\n", plan);
            raw_exit(2);
        }
    }
    /* The rates go off first and on last, so that none applies with another plan's bounds. */
    for (enum knob which = 0; which < KNOB_RATES; which++)
        knobs[which] = 0;
    injected = 0;
    draws = 0;
    for (int which = KNOB_COUNT - 1; which >= 0; which--)
        knobs[which] = values[which];
}

EXPORTED long faults_injected(void)
{
    return injected;
}

__attribute__((constructor)) static void read_plan_from_environment(void)
{
    const char *plan = getenv("FAULT_PLAN");
    if (plan)
        faults_plan(plan);
}

typedef long sendmsg_function(int fd, const struct msghdr *message, int flags);
typedef long sendmmsg_function(int fd, struct mmsghdr *messages, unsigned count, int flags);
typedef void *map_function(size_t size);

sendmsg_function __real_kernel_sendmsg, __wrap_kernel_sendmsg;
sendmmsg_function __real_kernel_sendmmsg, __wrap_kernel_sendmmsg;
map_function __real_kernel_map, __wrap_kernel_map;

static size_t length_of(const struct msghdr *message)
{
    size_t length = 0;
    for (size_t i = 0; i < (size_t)message->msg_iovlen; i++)
        length += message->msg_iov[i].iov_len;
    return length;
}

static long send_only(size_t length, int fd, const struct msghdr *message, int flags)
{
    struct iovec parts[message->msg_iovlen];
    struct msghdr shorter = *message;
    shorter.msg_iov = parts;
    for (shorter.msg_iovlen = 0; length > 0; shorter.msg_iovlen++) {
        struct iovec part = message->msg_iov[shorter.msg_iovlen];
        if (part.iov_len > length)
            part.iov_len = length;
        length -= part.iov_len;
        parts[shorter.msg_iovlen] = part;
    }
    return __real_kernel_sendmsg(fd, &shorter, flags);
}

static bool is_spared(int fd)
{
    return knob(KNOB_FD) >= 0 && knob(KNOB_FD) != fd;
}

/* What can befall any send. Returns its error, or 0. */
static long fault_of_send(void)
{
    if (strikes(KNOB_STALL))
        raw_sleep_ms(FAULT_STALL_MS);
    if (strikes(KNOB_ALARM))
        RAW(tkill, raw_thread_id(), SIGALRM);
    if (strikes(KNOB_EAGAIN))
        return -EAGAIN;
    if (strikes(KNOB_EINTR))
        return -EINTR;
    return strikes(KNOB_ENOBUFS) ? -ENOBUFS : 0;
}

long __wrap_kernel_sendmsg(int fd, const struct msghdr *message, int flags)
{
    long error = is_spared(fd) ? 0 : fault_of_send();
    size_t length = length_of(message);
    if (!error && !is_spared(fd) && length > 1 && strikes(KNOB_SHORT))
        return send_only(1 + draw() % (length - 1), fd, message, flags);
    return error ?: __real_kernel_sendmsg(fd, message, flags);
}

static long fault_of_message(const struct msghdr *message)
{
    const struct sockaddr_in *address = message->msg_name;
    if (address && ntohs(address->sin_port) == knob(KNOB_UNREACHABLE))
        return -ENETUNREACH;
    /* The shim gives each datagram a part of its own. */
    return message->msg_iovlen > 1 && strikes(KNOB_EIO) ? -EIO : 0;
}

/* As in the kernel, the error of a later message only ends the call. */
long __wrap_kernel_sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    if (is_spared(fd))
        return __real_kernel_sendmmsg(fd, messages, count, flags);
    long error = fault_of_send();
    if (count > 1 && strikes(KNOB_SHORT))
        count = 1 + draw() % (count - 1);
    unsigned sound = 0;
    while (!error && sound < count && !(error = fault_of_message(&messages[sound].msg_hdr)))
        sound++;
    return sound ? __real_kernel_sendmmsg(fd, messages, sound, flags) : error;
}

void *__wrap_kernel_map(size_t size)
{
    return strikes(KNOB_MAP) ? NULL : __real_kernel_map(size);
}

bool __real_own_thread_start(void *thread, void (*run)(void));
bool __wrap_own_thread_start(void *thread, void (*run)(void));

bool __wrap_own_thread_start(void *thread, void (*run)(void))
{
    return !strikes(KNOB_THREAD) && __real_own_thread_start(thread, run);
}

void *__real_dlsym(void *library, const char *name);
void *__wrap_dlsym(void *library, const char *name);

/* Not by the plan, since the shim binds its names before any is read. */
void *__wrap_dlsym(void *library, const char *name)
{
    for (const char *at = getenv("FAULT_MISSING"); at && *at; at = strchr(at, ':') + 1) {
        if (strncmp(at, name, strlen(name)) == 0 && at[strlen(name)] == ':')
            return NULL;
    }
    return __real_dlsym(library, name);
}
