/* Checks a unit's sandbox against the shim; see "Sandboxing" in systemd.exec(5). */
#ifndef WRITEFOLD_CLI_SERVICE_SANDBOX_H
#define WRITEFOLD_CLI_SERVICE_SANDBOX_H

#include "cli/service/unit.h"

/* Ends the command if the service could not load `library`, or could be killed for its calls. */
void check_sandbox(const struct unit *unit, const char *library);

#endif
