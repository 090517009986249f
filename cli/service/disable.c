#include "cli/service/disable.h"

#include "cli/service/edit.h"
#include "cli/service/messages.h"
#include "cli/service/own_files.h"
#include "cli/service/preload.h"
#include "cli/service/root.h"
#include "cli/service/unit_name.h"

#include <string.h>

static bool remove_own_file(const char *path)
{
    return is_own_file(path) && edit_remove(path);
}

static bool remove_unedited_settings(const char *path)
{
    const char *text = root_read(path, NULL);
    if (text && strcmp(text, settings_text()) == 0)
        return edit_remove(path);
    if (text)
        tell("Keeping %s, because it was edited.", root_entry(path));
    return false;
}

/* Why the service gets the shim even without a drop-in of its own, or NULL if it does not. */
static const char *other_source_of_shim(struct unit_file file)
{
    if (name_is_instance(file.name) && is_own_file(drop_in_path(name_template(file.name))))
        return format("its template; disable %s too", name_template(file.name));

    struct unit unit = unit_load(file);
    unit = unit_without_own_drop_in(&unit);
    struct environment environment = environment_of(&unit);
    const char *source = file_that_preloads_shim(&environment);
    return source ? format("%s, which this command did not write; remove it there", source) : NULL;
}

static void warn_of_enabled_instances(const char *template)
{
    struct list instances = find_instances(template);
    for (size_t i = 0; i < instances.count; i++) {
        if (is_own_file(drop_in_path(instances.items[i])))
            warn("%s was enabled by itself, and keeps the shim", instances.items[i]);
    }
}

bool disable_service(struct unit_file file)
{
    const char *name = file.name;
    bool changed = remove_own_file(drop_in_path(name));
    changed |= remove_own_file(preload_path(name));
    changed |= remove_unedited_settings(settings_path(name));
    if (!changed && !file.path)
        fail("there is no unit %s; 'systemctl list-unit-files' lists them", name);

    const char *source = file.path ? other_source_of_shim(file) : NULL;
    if (source && !changed)
        fail("%s gets the shim from %s", name, source);
    if (source)
        warn("%s still gets the shim from %s", name, source);
    if (name_is_template(name))
        warn_of_enabled_instances(name);
    if (!changed)
        tell("%s is not set up to load the shim.", name);
    return changed;
}
