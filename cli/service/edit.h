/* Changes files under the root, and says so. A failure ends the command. */
#ifndef WRITEFOLD_CLI_SERVICE_EDIT_H
#define WRITEFOLD_CLI_SERVICE_EDIT_H

#include <stdbool.h>

/* From now on, only say what would be done. */
void edit_set_dry_run(void);

/* Replaces the file atomically. Returns false if it had that text already. */
bool edit_write(const char *path, const char *text);
/* Also removes the file's folder if that is then empty. Returns false if there was no file. */
bool edit_remove(const char *path);

#endif
