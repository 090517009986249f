#include "cli/service/edit.h"

#include "cli/service/messages.h"
#include "cli/service/root.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool dry_run;

void edit_set_dry_run(void)
{
    dry_run = true;
}

static bool make_folder(const char *path)
{
    if (!*path || access(path, F_OK) == 0)
        return true;
    return make_folder(path_folder(path)) && (mkdir(path, 0755) == 0 || errno == EEXIST);
}

static bool replace_file(const char *path, const char *text)
{
    /* systemd does not read a file whose name starts with a dot. */
    char *temporary = format("%s/.writefold-XXXXXX", path_folder(path));
    int file = mkstemp(temporary);
    if (file < 0)
        return false;
    bool done = dprintf(file, "%s", text) == (int)strlen(text) && fchmod(file, 0644) == 0 &&
                fsync(file) == 0 && rename(temporary, path) == 0;
    int error = errno;
    close(file);
    if (!done)
        unlink(temporary);
    errno = error;
    return done;
}

bool edit_write(const char *path, const char *text)
{
    const char *old = root_read(path, NULL);
    if (old && strcmp(old, text) == 0)
        return false;

    path = root_entry(path);
    if (dry_run) {
        tell("Would write %s:", path);
        struct list lines = list_split(text, "\n");
        for (size_t i = 0; i < lines.count; i++)
            tell("    %s", lines.items[i]);
        return true;
    }
    umask(022);
    if (!make_folder(path_folder(path)) || !replace_file(path, text))
        fail("cannot write %s: %s%s", path, strerror(errno), advice_for(errno));
    tell("Wrote %s", path);
    return true;
}

bool edit_remove(const char *path)
{
    if (!root_has(path))
        return false;

    const char *entry = root_entry(path);
    if (dry_run) {
        tell("Would remove %s", entry);
        return true;
    }
    if (unlink(entry) != 0)
        fail("cannot remove %s: %s%s", entry, strerror(errno), advice_for(errno));
    rmdir(root_entry(path_folder(path)));
    tell("Removed %s", entry);
    return true;
}
