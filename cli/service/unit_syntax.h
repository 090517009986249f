/* Reads the format of unit files; see systemd.syntax(7). */
#ifndef WRITEFOLD_CLI_SERVICE_UNIT_SYNTAX_H
#define WRITEFOLD_CLI_SERVICE_UNIT_SYNTAX_H

#include "cli/service/assignments.h"

/* Adds the assignments in one section of a file, such as "[Service]". */
void read_section(struct assignments *assignments, const char *path, const char *section);
/* Removes quotes and escapes. Like systemd, it stops at a word that is not well formed. */
struct list split_words(const char *value);

#endif
