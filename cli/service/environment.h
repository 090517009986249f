/* The variables that systemd gives a service; see "Environment" in systemd.exec(5). */
#ifndef WRITEFOLD_CLI_SERVICE_ENVIRONMENT_H
#define WRITEFOLD_CLI_SERVICE_ENVIRONMENT_H

#include "cli/service/unit.h"

struct environment {
    /* From DefaultEnvironment=, Environment= and EnvironmentFile=. A later one overrides. */
    struct assignments variables;
    /* Environment files that the unit requires but that are not there, and that are not text. */
    struct list missing;
    struct list rejected;
};

struct environment environment_of(const struct unit *unit);

#endif
