/* The format of the files that EnvironmentFile= names; see systemd.exec(5). */
#ifndef WRITEFOLD_CLI_SERVICE_ENVIRONMENT_FILE_H
#define WRITEFOLD_CLI_SERVICE_ENVIRONMENT_FILE_H

#include "cli/service/assignments.h"

/*
 * The names are as written, valid or not. Returns false for a file that systemd rejects as a whole
 * because it is not UTF-8 text.
 */
bool read_environment_file(const char *path, struct assignments *variables);
/* One line, with its end. */
const char *environment_file_line(const char *name, const char *value);

#endif
