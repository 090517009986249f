#ifndef WRITEFOLD_CLI_SERVICE_DISABLE_H
#define WRITEFOLD_CLI_SERVICE_DISABLE_H

#include "cli/service/unit_files.h"

/* Returns whether a file was removed. The unit may be masked or gone. A failure ends the command.
 */
bool disable_service(struct unit_file file);

#endif
