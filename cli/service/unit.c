#include "cli/service/unit.h"

#include "cli/service/unit_name.h"
#include "cli/service/unit_syntax.h"

#include <ctype.h>

struct unit unit_load(struct unit_file file)
{
    struct unit unit = {.name = file.name, .drop_ins = find_drop_ins(file.name)};
    read_section(&unit.settings, file.path, "[Service]");
    for (size_t i = 0; i < unit.drop_ins.count; i++)
        read_section(&unit.settings, unit.drop_ins.items[i], "[Service]");
    return unit;
}

const char *unit_value(const struct unit *unit, const char *setting)
{
    bool varies = false;
    const struct assignment *last = assignments_last(unit->settings, setting);
    return last ? expand_specifiers(last->value, unit->name, &varies) : "";
}

struct list unit_words_of(const struct unit *unit, const struct assignment *assignment)
{
    bool varies = false;
    struct list words = split_words(assignment->value);
    for (size_t i = 0; i < words.count; i++)
        words.items[i] = expand_specifiers(words.items[i], unit->name, &varies);
    return words;
}

struct list unit_words(const struct unit *unit, const char *setting)
{
    struct list all = {0};
    struct assignments lines = assignments_in_force(unit->settings, setting);
    for (size_t i = 0; i < lines.count; i++) {
        struct list words = unit_words_of(unit, &lines.items[i]);
        for (size_t j = 0; j < words.count; j++)
            list_add(&all, words.items[j]);
    }
    return all;
}

bool unit_is_true(const struct unit *unit, const char *setting)
{
    char *value = format("%s", unit_value(unit, setting));
    for (char *next = value; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    return is_one_of(value, "1 yes y true t on");
}
