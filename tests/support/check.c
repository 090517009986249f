#include "check.h"

#include "raw.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DETAIL_MAX = 1024,
    MESSAGE_MAX = DETAIL_MAX + 256,
};

static _Noreturn void end_with(const char *message)
{
    RAW(write, STDERR_FILENO, message, strlen(message));
    raw_exit(EXIT_FAILURE);
}

void fail(const char *format, ...)
{
    char detail[DETAIL_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);

    char message[MESSAGE_MAX];
    snprintf(message, sizeof message, "%s: %s\n", program_invocation_short_name, detail);
    end_with(message);
}

void fail_at(const char *file, int line, const char *format, ...)
{
    int error = errno;
    char detail[DETAIL_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);

    char message[MESSAGE_MAX];
    snprintf(message, sizeof message, "%s:%d: %s [errno %d, %s]\n", file, line, detail, error,
             strerror(error));
    end_with(message);
}
