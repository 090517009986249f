/* What a service has in LD_PRELOAD, and whether the drop-in can add the shim to that. */
#ifndef WRITEFOLD_CLI_SERVICE_PRELOAD_H
#define WRITEFOLD_CLI_SERVICE_PRELOAD_H

#include "cli/service/environment.h"

/* The loader splits LD_PRELOAD at these, and has no way to quote them. */
#define PRELOAD_SEPARATORS " :"

struct preload {
    struct list libraries; /* all but the shim */
    const char *file;      /* where they are set; NULL if nowhere */
};

struct unit unit_without_own_drop_in(const struct unit *unit);
/* The unit with the drop-in that `enable` writes, but without the preload file. */
struct unit unit_with_settings_files(const struct unit *unit);
/* For such a unit. Ends the command if the preload file would not have the last word. */
struct preload own_preload(const struct unit *unit, const struct environment *environment);
/* The service's own ASAN_OPTIONS, and the one that lets a library load before the sanitizer's. */
const char *asan_options(const struct unit *unit, const struct environment *environment);
/* The file that gives the service the shim, or NULL if it does not get it. */
const char *file_that_preloads_shim(const struct environment *environment);

#endif
