#ifndef WRITEFOLD_CLI_SERVICE_ENABLE_H
#define WRITEFOLD_CLI_SERVICE_ENABLE_H

#include "cli/service/unit_files.h"

/* Returns whether a file was changed. All checks come first, and a failure ends the command. */
bool enable_service(struct unit_file file);

#endif
