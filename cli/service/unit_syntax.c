#include "cli/service/unit_syntax.h"

#include "cli/service/root.h"

#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

static const char *next_line(const char **text)
{
    const char *line = format("%.*s", (int)strcspn(*text, "\r\n"), *text);
    *text += strlen(line);
    *text += starts_with(*text, "\r\n") ? 2 : **text != '\0';
    return line;
}

static bool is_continued(const char *line)
{
    size_t length = strlen(line), backslashes = 0;
    while (backslashes < length && line[length - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2;
}

/* Joins continued lines, and leaves out comments, also those between continued lines. */
static char *next_statement(const char **text)
{
    char *statement = format("%s", "");
    while (**text) {
        const char *line = next_line(text);
        char first = line[strspn(line, BLANKS)];
        if (first == '#' || first == ';')
            continue;
        statement = format("%s%s", statement, line);
        if (!is_continued(line))
            break;
        statement[strlen(statement) - 1] = ' ';
    }
    return trimmed(statement);
}

void read_section(struct assignments *assignments, const char *path, const char *section)
{
    const char *text = root_read(path, NULL);
    if (!text)
        return;
    if (starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);

    for (bool inside = false; *text;) {
        char *statement = next_statement(&text);
        char *equals = strchr(statement, '=');
        if (*statement == '[') {
            inside = strcmp(statement, section) == 0;
        } else if (inside && equals) {
            *equals = '\0';
            assignments_add(assignments, (struct assignment){.name = trimmed(statement),
                                                             .value = trimmed(equals + 1),
                                                             .file = path,
                                                             .unit_file = path});
        }
    }
}

/* Returns 0 unless the text starts with that many digits. */
static unsigned long take_number(const char **text, int digits, int base)
{
    const char *number = format("%.*s", digits, *text);
    if ((int)strspn(number, base == 8 ? "01234567" : "0123456789abcdefABCDEF") != digits)
        return 0;
    *text += digits;
    return strtoul(number, NULL, base);
}

static char *put_utf8(char *end, unsigned long character)
{
    int following = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *end++ = (char)((following ? 0xff80U >> following : 0) | character >> (6 * following));
    while (following--)
        *end++ = (char)(0x80 | (character >> (6 * following) & 0x3f));
    return end;
}

/* `*text` is what follows a backslash. Returns the new end of the word, or NULL if it is bad. */
static char *put_escape(char *end, const char **text)
{
    static const char letters[] = "abfnrtvs\\\"'", meanings[] = "\a\b\f\n\r\t\v \\\"'";
    char kind = **text;
    const char *letter = kind ? strchr(letters, kind) : NULL;
    if (letter || kind == 'x' || kind == 'u' || kind == 'U')
        ++*text;
    if (kind == 'u' || kind == 'U') {
        unsigned long character = take_number(text, kind == 'u' ? 4 : 8, 16);
        return character && character <= 0x10ffff ? put_utf8(end, character) : NULL;
    }
    unsigned long byte = letter        ? (unsigned char)meanings[letter - letters]
                         : kind == 'x' ? take_number(text, 2, 16)
                                       : take_number(text, 3, 8);
    *end = (char)byte;
    return byte && byte <= 0xff ? end + 1 : NULL;
}

static const char *next_word(const char **text)
{
    char *word = allocate(strlen(*text) + 1);
    char *end = word;
    char quote = '\0';
    while (end && **text && (quote || !strchr(BLANKS, **text))) {
        char character = *(*text)++;
        if (character == '\\')
            end = put_escape(end, text);
        else if (character == quote)
            quote = '\0';
        else if (!quote && (character == '"' || character == '\''))
            quote = character;
        else
            *end++ = character;
    }
    return end && !quote ? word : NULL;
}

struct list split_words(const char *value)
{
    struct list words = {0};
    for (const char *word; *(value += strspn(value, BLANKS)) && (word = next_word(&value));)
        list_add(&words, word);
    return words;
}
