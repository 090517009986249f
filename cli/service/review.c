#include "cli/service/review.h"

#include "cli/service/messages.h"
#include "common/settings.h"

#include <ctype.h>
#include <string.h>

static bool is_variable_name(const char *name)
{
    while (isalnum((unsigned char)*name) || *name == '_')
        name++;
    return !*name;
}

void review_environment_files(const struct environment *environment)
{
    for (size_t i = 0; i < environment->missing.count; i++)
        warn(
            "%s does not exist yet; if it will set LD_PRELOAD, run this command again once it does",
            environment->missing.items[i]);
    for (size_t i = 0; i < environment->rejected.count; i++)
        warn("systemd cannot read %s, because it is not UTF-8 text",
             environment->rejected.items[i]);
    for (size_t i = 0; i < environment->variables.count; i++) {
        const struct assignment *variable = &environment->variables.items[i];
        const char *name = variable->name;
        if (!is_variable_name(name) && (strstr(name, "WRITEFOLD") || strstr(name, "LD_PRELOAD")))
            warn("systemd ignores \"%s\" in %s; a line must start with the name, without "
                 "\"export\" or a byte order mark",
                 name, variable->file);
    }
}

static void warn_of_setting(enum setting_problem problem, const char *line, void *variable)
{
    warn("%s: %s%s", ((const struct assignment *)variable)->file, line,
         problem == PROBLEM_BAD_VALUE ? "; the shim will start switched off" : "");
}

void review_settings(const struct environment *environment)
{
    struct settings settings;
    settings_default(&settings);
    for (size_t i = 0; i < environment->variables.count; i++) {
        struct assignment *variable = &environment->variables.items[i];
        if (!is_variable_name(variable->name) ||
            variable != assignments_last(environment->variables, variable->name))
            continue;
        char *entry = format("%s=%s", variable->name, variable->value);
        if (setting_find(variable->name, strlen(variable->name)) != SETTING_COUNT)
            tell("It has %s from %s.", entry, variable->file);
        settings_read_environment(&settings, (char *[]){entry, NULL}, warn_of_setting, variable);
    }
}
