#include "cli/service/environment.h"

#include "cli/service/environment_file.h"
#include "cli/service/root.h"
#include "cli/service/unit_name.h"
#include "cli/service/unit_syntax.h"

#include <string.h>

static void add_words(struct environment *environment, const char *unit, struct assignments lines)
{
    for (size_t i = 0; i < lines.count; i++) {
        struct list words = split_words(lines.items[i].value);
        for (size_t j = 0; j < words.count; j++) {
            struct assignment variable = lines.items[i];
            const char *word = expand_specifiers(words.items[j], unit, &variable.varies);
            const char *equals = strchr(word, '=');
            if (!equals || !is_utf8(word))
                continue;
            variable.name = format("%.*s", (int)(equals - word), word);
            variable.value = equals + 1;
            assignments_add(&environment->variables, variable);
        }
    }
}

static void add_files(struct environment *environment, const char *unit, struct assignment line)
{
    const char *pattern = expand_specifiers(line.value, unit, &line.varies);
    bool optional = *pattern == '-';
    pattern += optional;
    if (*pattern != '/')
        return;

    struct list paths = root_glob(pattern);
    if (!paths.count && !optional)
        list_add(&environment->missing, pattern);
    for (size_t i = 0; i < paths.count; i++) {
        struct assignments found = {0};
        if (!read_environment_file(paths.items[i], &found)) {
            list_add(&environment->rejected, paths.items[i]);
            continue;
        }
        for (size_t j = 0; j < found.count; j++) {
            found.items[j].unit_file = line.file;
            found.items[j].varies = line.varies;
            assignments_add(&environment->variables, found.items[j]);
        }
    }
}

struct environment environment_of(const struct unit *unit)
{
    struct environment environment = {0};
    struct assignments manager = {0};
    struct list manager_files = find_manager_files();
    for (size_t i = 0; i < manager_files.count; i++)
        read_section(&manager, manager_files.items[i], "[Manager]");
    add_words(&environment, unit->name, assignments_in_force(manager, "DefaultEnvironment"));
    add_words(&environment, unit->name, assignments_in_force(unit->settings, "Environment"));

    struct assignments files = assignments_in_force(unit->settings, "EnvironmentFile");
    for (size_t i = 0; i < files.count; i++)
        add_files(&environment, unit->name, files.items[i]);
    return environment;
}
