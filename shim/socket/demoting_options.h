/* Socket options under which the program can tell single sends apart, or steers them itself. */
#pragma once

#include "common/settings.h"

#include <sys/socket.h>

/* For a call of setsockopt. */
bool option_demotes(enum protocol_id protocol, int level, int name, const void *value,
                    socklen_t size);
/* Whether one is set already, as inherited from a listener or another process. */
bool demoting_option_is_set(enum protocol_id protocol, int fd);
