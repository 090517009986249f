#include "cli/support/complain.h"

#include "cli/support/unicode.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MESSAGE_MAX = 4096
};

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list arguments)
{
    char message[MESSAGE_MAX];
    char safe[TERMINAL_SAFE_SIZE(MESSAGE_MAX)];
    vsnprintf(message, sizeof message, format, arguments);
    fprintf(stderr, "writefold: %s\n", terminal_safe(safe, sizeof safe, message));
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

int complain_of_usage(const char *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try 'writefold %s%s--help'.\n", command ? command : "", command ? " " : "");
    return EXIT_USAGE;
}

int finish_output(int status)
{
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    complain("cannot write the output: %s", strerror(errno ? errno : EIO));
    clearerr(stdout);
    return EXIT_FAILURE;
}

void *checked_allocation(void *memory)
{
    if (!memory) {
        complain("out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *resize_array(void *array, size_t count, size_t size)
{
    size_t bytes;
    bool too_large = __builtin_mul_overflow(count, size, &bytes);
    return checked_allocation(too_large ? NULL : realloc(array, bytes ? bytes : 1));
}
