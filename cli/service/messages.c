#include "cli/service/messages.h"

#include "cli/support/unicode.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void print_line(const char *line)
{
    size_t size = TERMINAL_SAFE_SIZE(strlen(line));
    puts(terminal_safe(allocate(size), size, line));
    /* Keeps the line in order with the warnings when both go to one log. */
    fflush(stdout);
}

const char *advice_for(int error)
{
    return error == EACCES && geteuid() != 0 ? "; run this command as root" : "";
}
