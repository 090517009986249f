/*
 * Reads the file system of the system that is being set up, which is / unless --root names another.
 * Paths are as that system sees them. A file that exists but cannot be read ends the command.
 */
#ifndef WRITEFOLD_CLI_SERVICE_ROOT_H
#define WRITEFOLD_CLI_SERVICE_ROOT_H

#include "cli/service/string_list.h"

#define GLOB_CHARACTERS "\\*?["

void root_set(const char *folder);
/* Where the root is on this machine, without a slash at its end: "" for the real one. */
const char *root_folder(void);

/* Follows symbolic links as if `top` were the root, and never leaves it. `top` is as above. */
const char *resolve_under(const char *top, const char *path);
/* The path by which this process reaches the file. */
const char *root_path(const char *path);
/* The same, but a symbolic link at the end is not followed. */
const char *root_entry(const char *path);

/* Also true for a dangling link. */
bool root_has(const char *path);
/* The absolute target of a symbolic link, one step on. NULL for any other file. */
const char *root_link_target(const char *path);
/* NULL if there is no regular file. `size` may be NULL. */
char *root_read(const char *path, size_t *size);
/* The names in a folder that do not start with a dot. */
struct list root_list(const char *folder);
/* The paths that match, sorted. */
struct list root_glob(const char *pattern);

const char *path_name(const char *path);
const char *path_folder(const char *path);
/* Also true if the two are the same. */
bool path_is_under(const char *path, const char *folder);

#endif
