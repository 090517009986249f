/* Printing to a stream that writes at once, inside libc, can tell another process to go ahead. */
#include "hooks/hook.h"
#include "socket/barrier.h"

#include <stdio.h>
#include <stdio_ext.h>

/* With a whole buffer, a program cannot count on a write before its fflush. */
static inline void before_printing(FILE *stream)
{
    if (UNLIKELY(PEEK(holdings.shared_sockets)) && (__flbf(stream) || __fbufsize(stream) <= 1))
        barrier_flush_shared();
}

#define PRINTS(stream, ...) HOOK_AFTER(before_printing(stream), __VA_ARGS__)

/* `format` is the last of the parameters, and `call` takes the rest as `arguments`. */
#define PRINTS_FORMATTED(stream, name, call, ...)              \
    HOOK_ONLY(int, name, __VA_ARGS__, const char *format, ...) \
    {                                                          \
        va_list arguments;                                     \
        va_start(arguments, format);                           \
        before_printing(stream);                               \
        int result = call;                                     \
        va_end(arguments);                                     \
        return result;                                         \
    }

/* clang-format off */
PRINTS(stream, int, vfprintf, (stream, format, arguments),
       FILE *stream, const char *format, va_list arguments)
PRINTS(stdout, int, vprintf, (format, arguments), const char *format, va_list arguments)
PRINTS_FORMATTED(stream, fprintf, REAL(vfprintf)(stream, format, arguments), FILE *stream)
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
PRINTS_FORMATTED(stream, __fprintf_chk, REAL(__vfprintf_chk)(stream, level, format, arguments),
                 FILE *stream, int level)
PRINTS_FORMATTED(stdout, __printf_chk, REAL(__vprintf_chk)(level, format, arguments), int level)
#endif
/* clang-format on */

HOOK_ONLY(int, printf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    before_printing(stdout);
    int result = REAL(vprintf)(format, arguments);
    va_end(arguments);
    return result;
}
