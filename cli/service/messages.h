/* What `writefold service` tells its user. All of it is made safe for a terminal. */
#ifndef WRITEFOLD_CLI_SERVICE_MESSAGES_H
#define WRITEFOLD_CLI_SERVICE_MESSAGES_H

#include "cli/service/string_list.h"
#include "cli/support/complain.h"

#include <stdlib.h>

/* Each takes the arguments of printf(), and prints one line. */
#define tell(...) print_line(format(__VA_ARGS__))
#define warn(...) complain("warning: " __VA_ARGS__)
#define fail(...) (complain(__VA_ARGS__), exit(EXIT_FAILURE))

void print_line(const char *line);
/* What to add to the message about an errno value; usually "". */
const char *advice_for(int error);

#endif
