#include "cli/service/unit_files.h"

#include "cli/service/root.h"
#include "cli/service/unit_name.h"

#include <stdlib.h>
#include <string.h>

/* In both lists, a file in an earlier folder hides one of the same name in a later folder. */
#define UNIT_FOLDERS                                                                  \
    "/etc/systemd/system.control /run/systemd/system.control /run/systemd/transient " \
    "/run/systemd/generator.early /etc/systemd/system /etc/systemd/system.attached "  \
    "/run/systemd/system /run/systemd/system.attached /run/systemd/generator "        \
    "/usr/local/lib/systemd/system /lib/systemd/system /usr/lib/systemd/system "      \
    "/run/systemd/generator.late"
#define MANAGER_FOLDERS "/etc/systemd /run/systemd /usr/local/lib/systemd /usr/lib/systemd"

enum {
    ALIAS_DEPTH_MAX = 8
};

static struct list unit_folders(void)
{
    static struct list folders;
    if (!folders.count) {
        struct list all = list_split(UNIT_FOLDERS, " ");
        for (size_t i = 0; i < all.count; i++) {
            const char *folder = resolve_under(root_folder(), all.items[i]);
            if (root_has(folder) && !list_has(folders, folder))
                list_add(&folders, folder);
        }
    }
    return folders;
}

static const char *first_file(struct list folders, const char *name)
{
    for (size_t i = 0; i < folders.count; i++) {
        const char *path = format("%s/%s", folders.items[i], name);
        if (root_has(path))
            return path;
    }
    return NULL;
}

/* A link within the unit folders is an alias. A link to elsewhere stands for the file itself. */
static const char *alias_target(const char *path)
{
    const char *target = root_link_target(path);
    if (!target || !name_is_valid(path_name(target)) ||
        strcmp(path_name(target), path_name(path)) == 0)
        return NULL;
    struct list folders = list_split(UNIT_FOLDERS, " ");
    bool inside =
        list_has(folders, path_folder(target)) || list_has(unit_folders(), path_folder(target));
    return inside ? path_name(target) : NULL;
}

struct unit_file find_unit_file(const char *name)
{
    const char *instance = name_instance(name);
    const char *wanted = name;
    for (int depth = 0; depth < ALIAS_DEPTH_MAX; depth++) {
        const char *path = first_file(unit_folders(), wanted);
        if (!path && name_is_instance(wanted))
            path = first_file(unit_folders(), name_template(wanted));
        if (!path)
            break;
        const char *target = alias_target(path);
        if (!target)
            return (struct unit_file){name_build(name_prefix(wanted), instance), path};
        wanted = target;
    }
    return (struct unit_file){name, NULL};
}

bool unit_file_is_masked(const char *path)
{
    size_t size;
    return strcmp(resolve_under(root_folder(), path), "/dev/null") == 0 ||
           (root_read(path, &size) && !size);
}

/* The unit's own name comes first. */
static struct list find_names(const char *name)
{
    struct list names = {0}, folders = unit_folders();
    list_add(&names, name);
    for (size_t i = 0; i < folders.count; i++) {
        struct list entries = root_list(folders.items[i]);
        for (size_t j = 0; j < entries.count; j++) {
            const char *alias = entries.items[j];
            if (!name_is_valid(alias) ||
                !root_link_target(format("%s/%s", folders.items[i], alias)))
                continue;
            if (name_is_template(alias) && name_is_instance(name))
                alias = name_build(name_prefix(alias), name_instance(name));
            if (!list_has(names, alias) && strcmp(find_unit_file(alias).name, name) == 0)
                list_add(&names, alias);
        }
    }
    return names;
}

/* For a-b@c.service, these are that name, a-b@.service, a-.service, a-@c.service and a-@.service.
 */
static void add_drop_in_folders(struct list *folders, const char *parent, const char *name)
{
    list_add(folders, format("%s/%s.d", parent, name));
    const char *instance = name_is_instance(name) ? name_instance(name) : NULL;
    if (instance)
        add_drop_in_folders(folders, parent, name_template(name));

    const char *prefix = name_prefix(name);
    const char *dash = memrchr(prefix, '-', strlen(prefix) - 1);
    if (dash && dash != prefix) {
        const char *shorter = format("%.*s", (int)(dash + 1 - prefix), prefix);
        add_drop_in_folders(folders, parent, name_build(shorter, instance));
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void add_drop_ins(struct list *paths, struct list folders)
{
    struct list names = {0};
    for (size_t i = 0; i < folders.count; i++) {
        struct list entries = root_list(folders.items[i]);
        for (size_t j = 0; j < entries.count; j++) {
            if (ends_with(entries.items[j], ".conf") && !list_has(names, entries.items[j]))
                list_add(&names, entries.items[j]);
        }
    }
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    for (size_t i = 0; i < names.count; i++) {
        const char *path = first_file(folders, names.items[i]);
        if (path)
            list_add(paths, path);
    }
}

struct list find_drop_ins(const char *name)
{
    struct list names = find_names(name), parents = unit_folders(), folders = {0}, paths = {0};
    for (size_t i = 0; i < names.count; i++) {
        for (size_t j = 0; j < parents.count; j++)
            add_drop_in_folders(&folders, parents.items[j], names.items[i]);
    }
    for (size_t i = 0; i < parents.count; i++)
        list_add(&folders, format("%s/service.d", parents.items[i]));
    add_drop_ins(&paths, folders);
    return paths;
}

struct list find_instances(const char *template)
{
    struct list instances = {0}, folders = unit_folders();
    for (size_t i = 0; i < folders.count; i++) {
        struct list entries = root_list(folders.items[i]);
        for (size_t j = 0; j < entries.count; j++) {
            char *name = format("%s", entries.items[j]);
            if (ends_with(name, ".d"))
                name[strlen(name) - 2] = '\0';
            if (!name_is_valid(name) || !name_is_instance(name))
                continue;
            const char *own = find_unit_file(name).name;
            if (strcmp(name_template(own), template) == 0 && !list_has(instances, own))
                list_add(&instances, own);
        }
    }
    return instances;
}

struct list find_manager_files(void)
{
    struct list parents = list_split(MANAGER_FOLDERS, " "), folders = {0}, paths = {0};
    const char *main_file = first_file(parents, "system.conf");
    if (main_file)
        list_add(&paths, main_file);
    for (size_t i = 0; i < parents.count; i++)
        list_add(&folders, format("%s/system.conf.d", parents.items[i]));
    add_drop_ins(&paths, folders);
    return paths;
}
