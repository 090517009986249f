/* The variables with which a program is started. */
#ifndef WRITEFOLD_CLI_ENVIRONMENT_H
#define WRITEFOLD_CLI_ENVIRONMENT_H

#include <stdbool.h>

void environment_set(const char *name, const char *value);
/* Takes every copy of the shim out of LD_PRELOAD. */
void environment_remove_shim(void);
/* Complains if the loader cannot be given this path. */
bool environment_can_name(const char *library);
/* `library` is an absolute path that environment_can_name(). */
void environment_add_shim(const char *library);

#endif
