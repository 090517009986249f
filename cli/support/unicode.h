/* Text from outside, such as process names and paths, is any bytes at all. */
#ifndef WRITEFOLD_CLI_UNICODE_H
#define WRITEFOLD_CLI_UNICODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"
#define TERMINAL_SAFE_SIZE(bytes) (4 * (bytes) + 1)

/* The length of the UTF-8 character that starts `string`, or 0 if it is not well formed. */
size_t utf8_decode(const char *string, uint32_t *character);
/* Control characters, and those that break a line or turn its direction. */
bool unicode_is_control(uint32_t character);

/* Copies `string` with control characters and malformed bytes as \xNN. Returns `buffer`. */
char *terminal_safe(char *buffer, size_t capacity, const char *string);

#endif
