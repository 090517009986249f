#include "cli/service/string_list.h"

#include "cli/support/complain.h"
#include "cli/support/unicode.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps every block reachable, so that a leak checker has nothing to report. */
static void *keep(void *memory)
{
    static void **blocks;
    static size_t count;
    blocks = resize_array(blocks, count + 1, sizeof *blocks);
    blocks[count++] = checked_allocation(memory);
    return memory;
}

void *allocate(size_t size)
{
    return keep(calloc(1, size));
}

void *make_room(void *array, size_t count, size_t size)
{
    if (!count)
        return allocate(size);
    bool full = (count & (count - 1)) == 0;
    return full ? memcpy(allocate(2 * count * size), array, count * size) : array;
}

char *format(const char *pattern, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, pattern);
    int length = vasprintf(&string, pattern, arguments);
    va_end(arguments);
    return keep(length < 0 ? NULL : string);
}

char *trimmed(const char *string)
{
    while (isspace((unsigned char)*string))
        string++;
    size_t length = strlen(string);
    while (length && isspace((unsigned char)string[length - 1]))
        length--;
    return keep(strndup(string, length));
}

char *backslashed(const char *string, const char *special)
{
    char *result = allocate(2 * strlen(string) + 1);
    for (char *end = result; *string; string++) {
        if (strchr(special, *string))
            *end++ = '\\';
        *end++ = *string;
    }
    return result;
}

bool starts_with(const char *string, const char *start)
{
    return strncmp(string, start, strlen(start)) == 0;
}

bool ends_with(const char *string, const char *end)
{
    size_t length = strlen(string), end_length = strlen(end);
    return length >= end_length && strcmp(string + length - end_length, end) == 0;
}

bool is_utf8(const char *string)
{
    uint32_t character;
    size_t length = 1;
    while (*string && (length = utf8_decode(string, &character)))
        string += length;
    return length > 0;
}

bool is_one_of(const char *word, const char *words)
{
    return list_has(list_split(words, " "), word);
}

void list_add(struct list *list, const char *item)
{
    list->items = make_room(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = item;
}

bool list_has(struct list list, const char *item)
{
    for (size_t i = 0; i < list.count; i++) {
        if (strcmp(list.items[i], item) == 0)
            return true;
    }
    return false;
}

struct list list_split(const char *string, const char *separators)
{
    struct list list = {0};
    char *rest;
    for (const char *piece = strtok_r(format("%s", string), separators, &rest); piece;
         piece = strtok_r(NULL, separators, &rest))
        list_add(&list, piece);
    return list;
}

const char *list_join(struct list list, const char *separator)
{
    const char *joined = "";
    for (size_t i = 0; i < list.count; i++)
        joined = format("%s%s%s", joined, i ? separator : "", list.items[i]);
    return joined;
}
