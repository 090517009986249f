#include "cli/service/environment_file.h"

#include "cli/service/root.h"

#include <string.h>

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define SPECIAL_IN_QUOTES "\"\\`$"

/* Each of these copies a part of a value to `end`, moves `*text` past it and returns the new end.
 */

static char *copy_quoted(char *end, const char **text)
{
    const char *next = *text;
    char quote = *next++;
    for (; *next && *next != quote; next++) {
        bool is_escape =
            quote == '"' && *next == '\\' && next[1] && strchr(SPECIAL_IN_QUOTES "\n", next[1]);
        if (!is_escape || *++next != '\n')
            *end++ = *next;
    }
    *text = next + (*next != '\0');
    return end;
}

static char *copy_unquoted(char *end, const char **text)
{
    const char *next = *text;
    char *trimmed_end = end;
    for (; *next && !strchr(LINE_ENDS, *next); next++) {
        bool is_escape = *next == '\\';
        if (is_escape && !*++next)
            break;
        if (!strchr(LINE_ENDS, *next))
            *end++ = *next;
        if (is_escape || !strchr(BLANKS, *next))
            trimmed_end = end;
    }
    *text = next;
    return trimmed_end;
}

static const char *next_value(const char **text, char *buffer)
{
    char *end = buffer;
    while (*(*text += strspn(*text, BLANKS)) == '"' || **text == '\'')
        end = copy_quoted(end, text);
    *copy_unquoted(end, text) = '\0';
    return format("%s", buffer);
}

bool read_environment_file(const char *path, struct assignments *variables)
{
    size_t size;
    const char *text = root_read(path, &size);
    if (!text)
        return true;
    if (strlen(text) != size)
        return false;

    char *buffer = allocate(size + 1);
    while (*(text += strspn(text, BLANKS LINE_ENDS))) {
        size_t name_length = strcspn(text, "=" LINE_ENDS);
        if (*text == '#' || *text == ';' || text[name_length] != '=') {
            text += strcspn(text, LINE_ENDS);
            continue;
        }
        const char *name = trimmed(format("%.*s", (int)name_length, text));
        text += name_length + 1;
        const char *value = next_value(&text, buffer);
        if (!is_utf8(name) || !is_utf8(value))
            return false;
        assignments_add(variables, (struct assignment){.name = name, .value = value, .file = path});
    }
    return true;
}

const char *environment_file_line(const char *name, const char *value)
{
    return format("%s=\"%s\"\n", name, backslashed(value, SPECIAL_IN_QUOTES));
}
