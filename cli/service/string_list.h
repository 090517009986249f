/* Strings and lists that last until the command ends, so that nobody has to free them. */
#ifndef WRITEFOLD_CLI_SERVICE_STRING_LIST_H
#define WRITEFOLD_CLI_SERVICE_STRING_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* Zero is the empty list. */
struct list {
    const char **items;
    size_t count;
};

/* Filled with zeros. */
void *allocate(size_t size) __attribute__((returns_nonnull));
/* Returns `array`, or a larger copy, with room for one element after the first `count`. */
void *make_room(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

char *format(const char *pattern, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* Without the white space at its ends. */
char *trimmed(const char *string);
/* With a backslash before each of the `special` characters. */
char *backslashed(const char *string, const char *special);
bool starts_with(const char *string, const char *start);
bool ends_with(const char *string, const char *end);
bool is_utf8(const char *string);
/* `words` are separated by single spaces. */
bool is_one_of(const char *word, const char *words);

void list_add(struct list *list, const char *item);
bool list_has(struct list list, const char *item);
/* Leaves out empty pieces. */
struct list list_split(const char *string, const char *separators);
const char *list_join(struct list list, const char *separator);

#endif
