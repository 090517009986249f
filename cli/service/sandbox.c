#include "cli/service/sandbox.h"

#include "cli/service/messages.h"
#include "cli/service/root.h"
#include "cli/service/unit_syntax.h"

#include <string.h>
#include <sys/stat.h>

/* The shim makes only calls of @system-service, and none of these groups. */
#define UNUSED_GROUPS                                                                            \
    "@aio @chown @clock @cpu-emulation @debug @keyring @memlock @module @mount @obsolete @pkey " \
    "@privileged @raw-io @reboot @resources @setuid @swap"

/* The length of the longest of `paths` that holds the library, or 0. */
static size_t longest_cover(struct list paths, const char *library)
{
    size_t longest = 0;
    for (size_t i = 0; i < paths.count; i++) {
        /* A path may have flags before it and mount options after it. */
        const char *path = paths.items[i] + strspn(paths.items[i], "-+");
        path = format("%.*s", (int)strcspn(path, ":"), path);
        if (*path != '/')
            continue;
        path = resolve_under(root_folder(), path);
        if (path_is_under(library, path) && strlen(path) > longest)
            longest = strlen(path);
    }
    return longest;
}

/* Only a folder that is mounted at its own path brings the library to where LD_PRELOAD says. */
static struct list bound_paths(const struct unit *unit)
{
    static const char *const settings[] = {"BindPaths", "BindReadOnlyPaths"};
    struct list paths = {0};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        struct list mounts = unit_words(unit, settings[i]);
        for (size_t j = 0; j < mounts.count; j++) {
            struct list parts = list_split(mounts.items[j] + (*mounts.items[j] == '-'), ":");
            if (parts.count == 1 || (parts.count > 1 && !strcmp(parts.items[0], parts.items[1])))
                list_add(&paths, parts.items[0]);
        }
    }
    return paths;
}

/* The setting that keeps the service from loading the library, or NULL. */
static const char *hiding_setting(const struct unit *unit, const char *library)
{
    const struct list homes = list_split("/home /root /run/user", " ");
    const struct list temporary = list_split("/tmp /var/tmp", " ");
    const struct list bound = bound_paths(unit), none = {0};
    const char *root_directory = unit_value(unit, "RootDirectory");
    bool has_copy = root_has(format("%s%s", root_directory, library));
    const struct {
        const char *setting;
        bool applies;
        struct list hidden;
        struct list exceptions;
    } rules[] = {
        {"RootDirectory", *root_directory && !has_copy, list_split("/", " "), bound},
        {"ProtectHome", unit_is_true(unit, "ProtectHome"), homes, none},
        {"ProtectHome", strcmp(unit_value(unit, "ProtectHome"), "tmpfs") == 0, homes, bound},
        {"PrivateTmp", unit_is_true(unit, "PrivateTmp"), temporary, bound},
        {"DynamicUser", unit_is_true(unit, "DynamicUser"), temporary, bound},
        {"TemporaryFileSystem", true, unit_words(unit, "TemporaryFileSystem"), bound},
        {"InaccessiblePaths", true, unit_words(unit, "InaccessiblePaths"), none},
        {"NoExecPaths", true, unit_words(unit, "NoExecPaths"), unit_words(unit, "ExecPaths")},
    };
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        if (rules[i].applies &&
            longest_cover(rules[i].hidden, library) > longest_cover(rules[i].exceptions, library))
            return rules[i].setting;
    }
    return NULL;
}

static void check_permissions(const struct unit *unit, const char *library)
{
    const char *user = unit_value(unit, "User");
    if ((!*user || is_one_of(user, "root 0")) && !unit_is_true(unit, "DynamicUser"))
        return;
    mode_t needed = S_IROTH;
    for (const char *path = library; *path; path = path_folder(path), needed = S_IXOTH) {
        struct stat status;
        if (stat(root_path(path), &status) == 0 && !(status.st_mode & needed))
            warn("%s does not run as root, and %s is closed to other users; the service may start "
                 "without the shim",
                 unit->name, path);
    }
}

/* The first line decides what is allowed at the start. Later ones add to that, or take from it. */
static bool filter_allows_shim(struct assignments lines)
{
    bool allowed = !lines.count || *lines.items[0].value == '~';
    for (size_t i = 0; i < lines.count; i++) {
        bool denies = *lines.items[i].value == '~';
        struct list calls = split_words(lines.items[i].value + denies);
        for (size_t j = 0; j < calls.count; j++) {
            if (!denies)
                allowed |= is_one_of(calls.items[j], "@system-service @known");
            else
                allowed &= is_one_of(calls.items[j], UNUSED_GROUPS);
        }
    }
    return allowed;
}

static void check_system_calls(const struct unit *unit)
{
    if (filter_allows_shim(assignments_in_force(unit->settings, "SystemCallFilter")))
        return;
    const char *error = unit_value(unit, "SystemCallErrorNumber");
    if (!*error || strcmp(error, "kill") == 0)
        fail("the SystemCallFilter= of %s could kill it for a call that the shim makes; add "
             "SystemCallFilter=@system-service or SystemCallErrorNumber=EPERM to the unit",
             unit->name);
    warn("the SystemCallFilter= of %s may refuse calls that the shim makes; they are all in "
         "@system-service",
         unit->name);
}

void check_sandbox(const struct unit *unit, const char *library)
{
    if (*unit_value(unit, "RootImage"))
        fail("%s has a RootImage=, whose programs cannot be checked; put writefold in the image, "
             "and start the server with 'writefold run'",
             unit->name);
    const char *setting = hiding_setting(unit, library);
    if (setting)
        fail("the %s= of %s keeps it from loading %s; install writefold where the service can "
             "reach it",
             setting, unit->name, library);
    check_permissions(unit, library);
    check_system_calls(unit);
}
