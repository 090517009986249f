/* The names of services: "nginx.service", the template "app@.service", its "app@blue.service". */
#ifndef WRITEFOLD_CLI_SERVICE_UNIT_NAME_H
#define WRITEFOLD_CLI_SERVICE_UNIT_NAME_H

#include <stdbool.h>

#define SERVICE_SUFFIX ".service"

/* Adds the suffix as systemctl does. Complains and returns NULL if it cannot name a service. */
const char *name_from_argument(const char *argument);
bool name_is_valid(const char *name);

/* What comes before the "@", or else before the suffix. */
const char *name_prefix(const char *name);
/* "" for a template, and NULL for a name without "@". */
const char *name_instance(const char *name);
bool name_is_template(const char *name);
bool name_is_instance(const char *name);
/* The reverse of name_prefix() and name_instance(). */
const char *name_build(const char *prefix, const char *instance);
const char *name_template(const char *name);

/*
 * Replaces specifiers such as %i. One whose value is known only when the service starts becomes
 * "*", and sets `*varies`.
 */
const char *expand_specifiers(const char *text, const char *name, bool *varies);

#endif
