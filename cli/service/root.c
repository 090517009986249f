#include "cli/service/root.h"

#include "cli/service/messages.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40 /* as in Linux */
};

static const char *root = "";

void root_set(const char *folder)
{
    char resolved[PATH_MAX];
    if (!realpath(format("%s/", folder), resolved))
        fail("cannot use %s as the root: %s", folder, strerror(errno));
    root = strcmp(resolved, "/") == 0 ? "" : format("%s", resolved);
}

const char *root_folder(void)
{
    return root;
}

static const char *read_link(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : format("%.*s", (int)length, target);
}

const char *resolve_under(const char *top, const char *path)
{
    const char *resolved = "";
    const char *rest = path;
    int links = 0;
    while (*(rest += strspn(rest, "/"))) {
        const char *name = format("%.*s", (int)strcspn(rest, "/"), rest);
        rest += strlen(name);
        if (strcmp(name, ".") == 0)
            continue;
        if (strcmp(name, "..") == 0) {
            resolved = path_folder(resolved);
            continue;
        }
        const char *target = read_link(format("%s%s/%s", top, resolved, name));
        if (!target) {
            resolved = format("%s/%s", resolved, name);
            continue;
        }
        if (++links > LINKS_MAX)
            fail("cannot read %s%s: %s", top, path, strerror(ELOOP));
        rest = format("%s%s", target, rest);
        if (*target == '/')
            resolved = "";
    }
    return *resolved ? resolved : "/";
}

const char *root_path(const char *path)
{
    return format("%s%s", root, resolve_under(root, path));
}

static const char *resolve_folder_of(const char *path)
{
    const char *folder = resolve_under(root, path_folder(path));
    return format("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path_name(path));
}

const char *root_entry(const char *path)
{
    return format("%s%s", root, resolve_folder_of(path));
}

static void fail_unless_missing(const char *path, int error)
{
    if (error != ENOENT && error != ENOTDIR && error != ENAMETOOLONG)
        fail("cannot read %s: %s%s", path, strerror(error), advice_for(error));
}

bool root_has(const char *path)
{
    struct stat status;
    const char *entry = root_entry(path);
    if (lstat(entry, &status) == 0)
        return true;
    fail_unless_missing(entry, errno);
    return false;
}

const char *root_link_target(const char *path)
{
    const char *target = read_link(root_entry(path));
    if (!target)
        return NULL;
    return resolve_folder_of(*target == '/' ? target : format("%s/%s", path_folder(path), target));
}

char *root_read(const char *path, size_t *size)
{
    struct stat status;
    path = root_path(path);
    if (stat(path, &status) != 0) {
        fail_unless_missing(path, errno);
        return NULL;
    }
    /* Opening a FIFO would wait for ever. */
    if (!S_ISREG(status.st_mode))
        return NULL;

    char *text = allocate((size_t)status.st_size + 1);
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, (size_t)status.st_size, file) : 0;
    if (!file || ferror(file))
        fail("cannot read %s: %s%s", path, strerror(errno), advice_for(errno));
    fclose(file);
    if (size)
        *size = length;
    return text;
}

struct list root_list(const char *folder)
{
    struct list names = {0};
    struct dirent **entries;
    folder = root_path(folder);
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0) {
        fail_unless_missing(folder, errno);
        return names;
    }
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            list_add(&names, format("%s", entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

static int on_unreadable_folder(const char *path, int error)
{
    fail_unless_missing(path, error);
    return 0;
}

struct list root_glob(const char *pattern)
{
    struct list paths = {0};
    /* glob() would take a file in a folder that it may not search for a missing one. */
    if (!strpbrk(pattern, GLOB_CHARACTERS)) {
        if (root_has(pattern))
            list_add(&paths, pattern);
        return paths;
    }
    glob_t matches;
    pattern = format("%s%s", backslashed(root, GLOB_CHARACTERS), resolve_folder_of(pattern));
    if (glob(pattern, 0, on_unreadable_folder, &matches) != 0)
        return paths;
    for (size_t i = 0; i < matches.gl_pathc; i++)
        list_add(&paths, format("%s", matches.gl_pathv[i] + strlen(root)));
    globfree(&matches);
    return paths;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return format("%.*s", slash ? (int)(slash - path) : 0, path);
}

bool path_is_under(const char *path, const char *folder)
{
    return starts_with(format("%s/", path),
                       ends_with(folder, "/") ? folder : format("%s/", folder));
}
