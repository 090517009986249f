/*
 * The three files that `enable` writes for a service. The drop-in only names environment files:
 * the settings, and last the preload file. LD_PRELOAD is in a file because any EnvironmentFile=
 * overrides every Environment=, whatever their order.
 */
#ifndef WRITEFOLD_CLI_SERVICE_OWN_FILES_H
#define WRITEFOLD_CLI_SERVICE_OWN_FILES_H

#include "cli/service/string_list.h"

/* Drop-ins apply in the order of their names. */
#define DROP_IN_NAME "zz-writefold.conf"

const char *drop_in_path(const char *unit);
const char *drop_in_text(const char *unit);
/* The value of an EnvironmentFile= whose file cannot stop the service by being missing or bad. */
const char *optional_file(const char *path);

const char *preload_path(const char *unit);
const char *preload_text(struct list libraries, const char *asan_options);

const char *settings_path(const char *unit);
const char *settings_text(void);
/* All settings files that the drop-in reads, from the most general to the service's own. */
struct list settings_paths(const char *unit);

/* Whether a drop-in or a preload file was written by `enable`. */
bool is_own_file(const char *path);

#endif
