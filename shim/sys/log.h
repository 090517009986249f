/* Lines on stderr, each in one write, with no allocation. */
#pragma once

#include "common/settings.h"

/* From now on the file that `fd` has is stderr. No line goes to any other under that number. */
void log_note_stderr(int fd);
void log_set_level(enum log_level level);
bool log_wants(enum log_level level);
/* Adds "writefold[PID]: ". */
void log_add_prefix(struct text *text);
/* It may run under a lock, so it drops a line for which stderr has no room. */
void log_line(enum log_level level, const char *first, const char *second);
/* At debug level: "socket FD: EVENT DETAIL". */
void log_socket(int fd, const char *event, const char *detail);
void log_to_stderr(const struct text *text);
