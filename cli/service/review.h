/* Tells which of the shim's settings a service will start with, and what is wrong with them. */
#ifndef WRITEFOLD_CLI_SERVICE_REVIEW_H
#define WRITEFOLD_CLI_SERVICE_REVIEW_H

#include "cli/service/environment.h"

/* Warns of environment files that systemd cannot read, and of lines that it ignores. */
void review_environment_files(const struct environment *environment);
/* Prints each setting with its file, and warns of a bad one. */
void review_settings(const struct environment *environment);

#endif
