#include "cli/service/preload.h"

#include "cli/service/messages.h"
#include "cli/service/own_files.h"
#include "cli/service/root.h"
#include "cli/support/locate.h"

#include <string.h>

#define VARIABLE "LD_PRELOAD"

/* Below, at or above zero, as the file applies before, in place of or after our drop-in. */
static int place_of(const struct unit *unit, const char *file)
{
    return list_has(unit->drop_ins, file) ? strcmp(path_name(file), DROP_IN_NAME) : -1;
}

/* The unit as if our drop-in named just these environment files. */
static struct unit with_own_drop_in(const struct unit *unit, struct list paths)
{
    struct unit result = *unit;
    result.settings = (struct assignments){0};
    const struct assignments *old = &unit->settings;
    size_t next = 0;
    while (next < old->count && place_of(unit, old->items[next].file) < 0)
        assignments_add(&result.settings, old->items[next++]);
    for (size_t i = 0; i < paths.count; i++) {
        struct assignment line = {.name = "EnvironmentFile",
                                  .value = optional_file(paths.items[i]),
                                  .file = drop_in_path(unit->name)};
        assignments_add(&result.settings, line);
    }
    for (; next < old->count; next++) {
        if (place_of(unit, old->items[next].file) > 0)
            assignments_add(&result.settings, old->items[next]);
    }
    return result;
}

struct unit unit_with_settings_files(const struct unit *unit)
{
    return with_own_drop_in(unit, settings_paths(unit->name));
}

struct unit unit_without_own_drop_in(const struct unit *unit)
{
    return is_own_file(drop_in_path(unit->name)) ? with_own_drop_in(unit, (struct list){0}) : *unit;
}

/* Leaves out every copy of the shim, since writes must not pass through two. */
static struct list other_libraries(const char *value, bool *has_shim)
{
    struct list all = list_split(value, PRELOAD_SEPARATORS), others = {0};
    for (size_t i = 0; i < all.count; i++) {
        if (strcmp(path_name(all.items[i]), LIBRARY_NAME) != 0)
            list_add(&others, all.items[i]);
    }
    *has_shim = others.count < all.count;
    return others;
}

static void refuse_later_override(const struct unit *unit, const struct environment *environment)
{
    const char *culprit = NULL;
    for (size_t i = 0; i < unit->settings.count; i++) {
        const struct assignment *line = &unit->settings.items[i];
        if (strcmp(line->name, "EnvironmentFile") == 0 && !*line->value &&
            place_of(unit, line->file) > 0)
            culprit = line->file;
    }
    const struct assignment *last = assignments_last(environment->variables, VARIABLE);
    bool from_environment_file = last && strcmp(last->file, last->unit_file) != 0;
    if (from_environment_file && place_of(unit, last->unit_file) > 0)
        culprit = last->unit_file;
    if (culprit)
        fail("the EnvironmentFile= in %s would remove the shim from %s; give that drop-in a name "
             "that sorts before " DROP_IN_NAME,
             culprit, unit->name);
}

static void refuse_varying(const struct unit *unit, const struct assignment *variable)
{
    if (variable->varies)
        fail("the %s in %s depends on the instance or the machine, so it cannot be kept for %s; "
             "name one instance, or replace the %% specifier by its value",
             variable->name, variable->file, unit->name);
}

struct preload own_preload(const struct unit *unit, const struct environment *environment)
{
    refuse_later_override(unit, environment);
    struct list unset = unit_words(unit, "UnsetEnvironment");
    if (list_has(unset, VARIABLE))
        fail("%s has UnsetEnvironment=" VARIABLE ", so it cannot load the shim", unit->name);

    for (size_t i = environment->variables.count; i-- > 0;) {
        const struct assignment *variable = &environment->variables.items[i];
        if (strcmp(variable->name, VARIABLE) != 0)
            continue;
        bool has_shim;
        struct list libraries = other_libraries(variable->value, &has_shim);
        /* A drop-in that was made by hand hides the service's own libraries by accident. */
        if (has_shim && !libraries.count)
            continue;
        refuse_varying(unit, variable);
        if (list_has(unset, format(VARIABLE "=%s", variable->value)))
            break;
        return (struct preload){libraries, variable->file};
    }
    return (struct preload){0};
}

const char *asan_options(const struct unit *unit, const struct environment *environment)
{
    const struct assignment *own = assignments_last(environment->variables, "ASAN_OPTIONS");
    if (own)
        refuse_varying(unit, own);
    return format("%s%sverify_asan_link_order=0", own ? own->value : "", own ? ":" : "");
}

const char *file_that_preloads_shim(const struct environment *environment)
{
    bool has_shim = false;
    const struct assignment *last = assignments_last(environment->variables, VARIABLE);
    if (last)
        other_libraries(last->value, &has_shim);
    return has_shim ? last->file : NULL;
}
