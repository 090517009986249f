#include "cli/service/enable.h"

#include "cli/service/edit.h"
#include "cli/service/messages.h"
#include "cli/service/own_files.h"
#include "cli/service/preload.h"
#include "cli/service/programs.h"
#include "cli/service/review.h"
#include "cli/service/root.h"
#include "cli/service/sandbox.h"
#include "cli/service/unit_name.h"
#include "cli/support/locate.h"

#include <string.h>

struct plan {
    struct environment environment;
    struct preload own;
    const char *asan_options;
};

/* The shim's path as the service will see it. */
static const char *find_library(void)
{
    char *found = locate_part(LIBRARY_NAME);
    if (!found)
        fail("cannot find " LIBRARY_NAME " beside this command or in " INSTALLED_PARTS
             "; build or install writefold again");
    size_t skipped = path_is_under(found, root_folder()) ? strlen(root_folder()) : 0;
    const char *library = format("%s", found + skipped);
    free(found);

    /* The loader also expands names such as $LIB, and systemd takes only UTF-8. */
    if (strpbrk(library, PRELOAD_SEPARATORS "$") || !is_utf8(library))
        fail("LD_PRELOAD cannot hold the path %s; install writefold under one in UTF-8 without a "
             "space, ':' or '$'",
             library);
    if (!root_has(library))
        warn("%s is not under %s; install writefold there, or the service will start without the "
             "shim",
             library, root_folder());
    return library;
}

static void refuse_foreign_file(const char *path)
{
    if (root_has(path) && !is_own_file(path))
        fail("%s was not written by this command; rename or remove it", root_entry(path));
}

static struct plan make_plan(struct unit_file file, const char *library)
{
    struct unit found = unit_load(file);
    for (size_t i = 0; i < found.drop_ins.count; i++) {
        if (strcmp(path_name(found.drop_ins.items[i]), DROP_IN_NAME) == 0)
            refuse_foreign_file(found.drop_ins.items[i]);
    }
    refuse_foreign_file(preload_path(file.name));

    struct unit unit = unit_with_settings_files(&found);
    struct plan plan = {.environment = environment_of(&unit)};
    plan.own = own_preload(&unit, &plan.environment);
    plan.asan_options = asan_options(&unit, &plan.environment);
    check_sandbox(&unit, library);
    check_programs(&unit);
    if (list_has(unit_words(&unit, "PassEnvironment"), "LD_PRELOAD") && !plan.own.file)
        warn("%s has PassEnvironment=LD_PRELOAD, whose value is in no file and cannot be kept; "
             "set it with Environment= and run this command again",
             unit.name);
    return plan;
}

/* A template's drop-in applies to each instance that has none of its own. */
static void check_instances(const char *template, struct list libraries, const char *library)
{
    struct list instances = find_instances(template);
    for (size_t i = 0; i < instances.count; i++) {
        struct unit_file file = find_unit_file(instances.items[i]);
        if (!file.path || unit_file_is_masked(file.path) || is_own_file(drop_in_path(file.name)))
            continue;
        struct list own = make_plan(file, library).own.libraries;
        if (strcmp(list_join(own, ":"), list_join(libraries, ":")) != 0)
            fail("%s has another LD_PRELOAD than its template, and would lose it; enable that "
                 "instance first",
                 file.name);
    }
}

bool enable_service(struct unit_file file)
{
    const char *name = file.name;
    if (!file.path)
        fail("there is no unit %s; 'systemctl list-unit-files' lists them", name);
    if (unit_file_is_masked(file.path))
        fail("%s is masked by %s, so it cannot start; 'systemctl unmask' undoes that", name,
             file.path);

    const char *library = find_library();
    struct plan plan = make_plan(file, library);
    struct list libraries = plan.own.libraries;
    if (name_is_template(name))
        check_instances(name, libraries, library);
    review_environment_files(&plan.environment);
    const char *kept = list_join(libraries, ":");
    /* Last, as in `writefold run`. */
    list_add(&libraries, library);

    /* The drop-in comes last, so that nothing takes effect unless all was written. */
    bool changed =
        !root_has(settings_path(name)) && edit_write(settings_path(name), settings_text());
    changed |= edit_write(preload_path(name), preload_text(libraries, plan.asan_options));
    changed |= edit_write(drop_in_path(name), drop_in_text(name));

    if (!changed)
        tell("%s is already set up.", name);
    tell("The service's settings go in %s.", settings_path(name));
    if (*kept)
        tell("It keeps LD_PRELOAD=%s from %s.", kept, plan.own.file);
    review_settings(&plan.environment);
    return changed;
}
