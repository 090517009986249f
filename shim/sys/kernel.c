#include "sys/kernel.h"

#include "sys/clock.h"
#include "sys/poison.h"

#include <sys/mman.h>

/* From linux/futex.h, which a musl toolchain may lack. */
enum {
    FUTEX_WAIT_IN_PROCESS = 128,
    FUTEX_WAKE_IN_PROCESS = 129,
};

long kernel_call(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#endif
}

long kernel_sendmsg(int fd, const struct msghdr *message, int flags)
{
    return KERNEL(SYS_sendmsg, fd, message, flags);
}

void *kernel_map(size_t size)
{
    long address =
        KERNEL(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address < 0)
        return NULL;
    /* A child inherits the marks of chunks that it does not inherit. */
    ASAN_UNPOISON_MEMORY_REGION((void *)address, size);
    return (void *)address;
}

void kernel_unmap(void *address, size_t size)
{
    KERNEL(SYS_munmap, address, size);
}

long kernel_get_option(int fd, int level, int name, void *value, socklen_t size)
{
    long result = KERNEL(SYS_getsockopt, fd, level, name, value, &size);
    return result < 0 ? result : (long)size;
}

int kernel_int_option(int fd, int level, int name, int fallback)
{
    int value = 0;
    return kernel_get_option(fd, level, name, &value, sizeof value) < 0 ? fallback : value;
}

long kernel_set_int_option(int fd, int level, int name, int value)
{
    return KERNEL(SYS_setsockopt, fd, level, name, &value, sizeof value);
}

void kernel_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout)
{
    struct timespec limit = timespec_of(timeout);
    KERNEL(SYS_futex, word, FUTEX_WAIT_IN_PROCESS, expected, timeout == FOREVER ? NULL : &limit);
}

void kernel_futex_wake(_Atomic uint32_t *word, int count)
{
    KERNEL(SYS_futex, word, FUTEX_WAKE_IN_PROCESS, count);
}

void kernel_sleep(uint64_t nanoseconds)
{
    struct timespec length = timespec_of(nanoseconds);
    KERNEL(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &length, NULL);
}

uint64_t kernel_signal_mask(int how, uint64_t signals)
{
    uint64_t before = 0;
    KERNEL(SYS_rt_sigprocmask, how, &signals, &before, sizeof signals);
    return before;
}
