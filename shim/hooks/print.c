/* The calls that print or flush a stream. They write inside libc, past the other hooks. */
#include "calls/descriptor.h"
#include "hooks/jump.h"
#include "socket/barrier.h"
#include "socket/table.h"
#include "writer/writer.h"

#include <stdio.h>
#include <stdio_ext.h>

/* glibc writes at once through a buffer that is smaller than this. */
#define SMALLEST_BUFFER 128

/* A stream that is read too may begin to write in the middle of its buffer. */
static bool stays_in_buffer(FILE *stream, size_t size)
{
    size_t buffer = __fbufsize(stream);
    return buffer >= SMALLEST_BUFFER && size < excess(buffer, __fpending(stream)) &&
           !__flbf(stream) && !__freadable(stream);
}

/* These are often called for each byte, so a process that holds nothing only tests that. */
#define PRINTS(stream, size, ...)                                           \
    HOOK_AFTER(if (UNLIKELY(PEEK(writer_state) != WRITER_ABSENT) &&         \
                   !stays_in_buffer(stream, size)) barrier_before_output(), \
               __VA_ARGS__)

/* clang-format off */
PRINTS(stream, size * count, size_t, fwrite, (data, size, count, stream),
       const void *data, size_t size, size_t count, FILE *stream)
PRINTS(stream, size * count, size_t, fwrite_unlocked, (data, size, count, stream),
       const void *data, size_t size, size_t count, FILE *stream)
PRINTS(stream, strlen(text), int, fputs, (text, stream), const char *text, FILE *stream)
PRINTS(stream, strlen(text), int, fputs_unlocked, (text, stream), const char *text, FILE *stream)
PRINTS(stream, 1, int, fputc, (character, stream), int character, FILE *stream)
PRINTS(stream, 1, int, fputc_unlocked, (character, stream), int character, FILE *stream)
PRINTS(stream, 1, int, putc, (character, stream), int character, FILE *stream)
PRINTS(stream, 1, int, putc_unlocked, (character, stream), int character, FILE *stream)
PRINTS(stream, sizeof word, int, putw, (word, stream), int word, FILE *stream)
PRINTS(stdout, strlen(text) + 1, int, puts, (text), const char *text)
PRINTS(stdout, 1, int, putchar, (character), int character)
PRINTS(stdout, 1, int, putchar_unlocked, (character), int character)
/* clang-format on */
ALIAS(putc, _IO_putc);
GLIBC_ALIAS(fwrite, _IO_fwrite);
GLIBC_ALIAS(fputs, _IO_fputs);
GLIBC_ALIAS(puts, _IO_puts);

/* How much these print is not known beforehand, so any call may fill the buffer. */
#define MAY_PRINT(name) JUMPING_HOOK_AFTER(barrier_before_output(), name)

MAY_PRINT(printf);
MAY_PRINT(fprintf);
MAY_PRINT(vprintf);
MAY_PRINT(vfprintf);
MAY_PRINT(wprintf);
MAY_PRINT(fwprintf);
MAY_PRINT(vwprintf);
MAY_PRINT(vfwprintf);
MAY_PRINT(fputwc);
MAY_PRINT(fputwc_unlocked);
MAY_PRINT(putwc);
MAY_PRINT(putwc_unlocked);
MAY_PRINT(putwchar);
MAY_PRINT(putwchar_unlocked);
MAY_PRINT(fputws);
MAY_PRINT(fputws_unlocked);
/* The inline forms of putc_unlocked() end here. */
MAY_PRINT(__overflow);
MAY_PRINT(perror);
MAY_PRINT(psignal);
MAY_PRINT(psiginfo);
MAY_PRINT(herror);
MAY_PRINT(warn);
MAY_PRINT(warnx);
MAY_PRINT(vwarn);
MAY_PRINT(vwarnx);
MAY_PRINT(err);
MAY_PRINT(errx);
MAY_PRINT(verr);
MAY_PRINT(verrx);

/* These take the stream first. NULL means all of them. */
#define FLUSHES(name) \
    JUMPING_HOOK_AFTER(if (!first || __fpending((FILE *)first)) barrier_before_output(), name)

FLUSHES(fflush);
FLUSHES(fflush_unlocked);
FLUSHES(fseek);
FLUSHES(fseeko);
JUMPING_ALIAS(fseeko, fseeko64);
FLUSHES(fsetpos);
JUMPING_ALIAS(fsetpos, fsetpos64);
FLUSHES(rewind);

static void before_printing_to(int fd)
{
    struct socket *socket = table_socket(fd);
    if (!socket || !socket_is_tcp(socket))
        barrier_before_output();
    descriptor_share(fd, DEMOTION_STDIO);
}

#define PRINTS_TO_DESCRIPTOR(name) JUMPING_HOOK_AFTER(before_printing_to((int)first), name)

PRINTS_TO_DESCRIPTOR(dprintf);
PRINTS_TO_DESCRIPTOR(vdprintf);

#ifdef __GLIBC__
JUMPING_ALIAS(printf, _IO_printf);
JUMPING_ALIAS(fprintf, _IO_fprintf);
JUMPING_ALIAS(vfprintf, _IO_vfprintf);
JUMPING_ALIAS(fflush, _IO_fflush);
JUMPING_ALIAS(fsetpos, _IO_fsetpos);
JUMPING_ALIAS(fsetpos, _IO_fsetpos64);
MAY_PRINT(__printf_chk);
MAY_PRINT(__fprintf_chk);
MAY_PRINT(__vprintf_chk);
MAY_PRINT(__vfprintf_chk);
MAY_PRINT(__wprintf_chk);
MAY_PRINT(__fwprintf_chk);
MAY_PRINT(__vwprintf_chk);
MAY_PRINT(__vfwprintf_chk);
MAY_PRINT(error);
MAY_PRINT(error_at_line);
MAY_PRINT(fcloseall);
PRINTS_TO_DESCRIPTOR(__dprintf_chk);
PRINTS_TO_DESCRIPTOR(__vdprintf_chk);

HOOK(void, backtrace_symbols_fd, void *const *frames, int count, int fd)
{
    before_printing_to(fd);
    REAL(backtrace_symbols_fd)(frames, count, fd);
}
ALIAS(backtrace_symbols_fd, __backtrace_symbols_fd);
#else
ALIAS(putc_unlocked, _IO_putc_unlocked);
#endif
