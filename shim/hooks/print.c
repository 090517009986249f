/* The calls that print. They write inside libc, to a socket or to tell another process to go on. */
#include "calls/descriptor.h"
#include "hooks/hook.h"
#include "socket/barrier.h"

#include <stdio.h>
#include <stdio_ext.h>

/* With a whole buffer, a program cannot count on a write before its fflush. */
static inline void before_printing(FILE *stream)
{
    if (UNLIKELY(PEEK(holdings.shared_sockets)) && (__flbf(stream) || __fbufsize(stream) <= 1))
        barrier_flush_shared(NULL);
}

#define PRINTS(stream, ...) HOOK_AFTER(before_printing(stream), __VA_ARGS__)

/* For one whose parameters end in `format` and the dots. `call` takes the rest as `arguments`. */
#define FORMATS(action, name, call, ...)   \
    HOOK_ONLY(int, name, __VA_ARGS__, ...) \
    {                                      \
        va_list arguments;                 \
        va_start(arguments, format);       \
        action;                            \
        int result = call;                 \
        va_end(arguments);                 \
        return result;                     \
    }

static void before_printing_to(int fd)
{
    descriptor_hand_over(fd, DEMOTION_STDIO);
    barrier_before_signalling();
}

/* clang-format off */
PRINTS(stream, int, vfprintf, (stream, format, arguments),
       FILE *stream, const char *format, va_list arguments)
PRINTS(stdout, int, vprintf, (format, arguments), const char *format, va_list arguments)
HOOK_AFTER(before_printing_to(fd), int, vdprintf, (fd, format, arguments),
           int fd, const char *format, va_list arguments)
FORMATS(before_printing(stream), fprintf, REAL(vfprintf)(stream, format, arguments),
        FILE *stream, const char *format)
FORMATS(before_printing(stdout), printf, REAL(vprintf)(format, arguments), const char *format)
FORMATS(before_printing_to(fd), dprintf, REAL(vdprintf)(fd, format, arguments),
        int fd, const char *format)
PRINTS(stream, size_t, fwrite, (data, size, count, stream),
       const void *data, size_t size, size_t count, FILE *stream)
PRINTS(stream, size_t, fwrite_unlocked, (data, size, count, stream),
       const void *data, size_t size, size_t count, FILE *stream)
PRINTS(stream, int, fputs, (text, stream), const char *text, FILE *stream)
PRINTS(stream, int, fputs_unlocked, (text, stream), const char *text, FILE *stream)
PRINTS(stream, int, fputc, (character, stream), int character, FILE *stream)
PRINTS(stream, int, fputc_unlocked, (character, stream), int character, FILE *stream)
PRINTS(stream, int, putc, (character, stream), int character, FILE *stream)
GLIBC_ALIAS(putc, _IO_putc);
PRINTS(stream, int, putc_unlocked, (character, stream), int character, FILE *stream)
PRINTS(stdout, int, puts, (text), const char *text)
PRINTS(stdout, int, putchar, (character), int character)
PRINTS(stdout, int, putchar_unlocked, (character), int character)
#ifdef __GLIBC__
/* The inline forms of putc_unlocked() end here. */
PRINTS(stream, int, __overflow, (stream, character), FILE *stream, int character)
PRINTS(stream, int, __vfprintf_chk, (stream, level, format, arguments),
       FILE *stream, int level, const char *format, va_list arguments)
PRINTS(stdout, int, __vprintf_chk, (level, format, arguments),
       int level, const char *format, va_list arguments)
HOOK_AFTER(before_printing_to(fd), int, __vdprintf_chk, (fd, level, format, arguments),
           int fd, int level, const char *format, va_list arguments)
FORMATS(before_printing(stream), __fprintf_chk,
        REAL(__vfprintf_chk)(stream, level, format, arguments),
        FILE *stream, int level, const char *format)
FORMATS(before_printing(stdout), __printf_chk, REAL(__vprintf_chk)(level, format, arguments),
        int level, const char *format)
FORMATS(before_printing_to(fd), __dprintf_chk, REAL(__vdprintf_chk)(fd, level, format, arguments),
        int fd, int level, const char *format)
#endif
