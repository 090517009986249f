/*
 * A module that sends by a system call of its own, as language runtimes do. It is built in several
 * ways, since each compiler and level of optimisation gets the call's number there differently.
 */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/types.h>

#ifdef WRAPPED
#define PLACED __attribute__((noinline, visibility("hidden")))
#else
#define PLACED __attribute__((always_inline)) static inline
#endif

#ifdef PADDED
/* So much code before the call that the check takes many steps. */
__asm__(".pushsection .text\n.fill 3 << 20, 1, 0\n.popsection");
#endif

#ifdef LIKE_GO
/* No search follows the number, so only the linker's note gives the module away. */
static volatile long number_of_writev = SYS_writev;
__asm__(".pushsection .note.go.buildid, \"a\", %note\n.balign 4\n.long 4, 4, 4\n"
        ".asciz \"Go\\0\"\n.long 0\n.popsection");
#else
#define number_of_writev SYS_writev
#endif

ssize_t plugin_write(int fd, const void *bytes, size_t size);
PLACED long call(long number, long a, long b, long c);

PLACED long call(long number, long a, long b, long c)
{
#ifdef __x86_64__
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
#endif
}

ssize_t plugin_write(int fd, const void *bytes, size_t size)
{
    const long part[] = {(long)bytes, (long)size};
    long result;
    do {
        result = call(number_of_writev, fd, (long)part, 1);
    } while (result == -EINTR);
    return result;
}
