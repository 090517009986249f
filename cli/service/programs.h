/* Checks that the programs which a unit runs can take the shim. */
#ifndef WRITEFOLD_CLI_SERVICE_PROGRAMS_H
#define WRITEFOLD_CLI_SERVICE_PROGRAMS_H

#include "cli/service/unit.h"

/* Ends the command if one might not start, and warns if the server would gain nothing. */
void check_programs(const struct unit *unit);

#endif
