#include "cli/service/unit_name.h"

#include "cli/service/string_list.h"
#include "cli/support/complain.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define OTHER_SUFFIXES ".automount .device .mount .path .scope .slice .socket .swap .target .timer"

enum {
    UNIT_NAME_MAX = 255
};

bool name_is_valid(const char *name)
{
    for (const char *next = name; *next; next++) {
        if (!isalnum((unsigned char)*next) && !strchr(":-_.\\@", *next))
            return false;
    }
    return strlen(name) <= UNIT_NAME_MAX && ends_with(name, SERVICE_SUFFIX) && *name_prefix(name);
}

const char *name_from_argument(const char *argument)
{
    const char *suffix = strrchr(argument, '.');
    if (suffix && is_one_of(suffix, OTHER_SUFFIXES)) {
        complain("%s is not a service; name the service that runs the server", argument);
        return NULL;
    }
    const char *name =
        ends_with(argument, SERVICE_SUFFIX) ? argument : format("%s" SERVICE_SUFFIX, argument);
    if (name_is_valid(name))
        return name;
    complain("\"%s\" is not a unit name: expected up to %d letters, digits and characters of "
             "\":-_.\\@\", such as nginx.service",
             argument, UNIT_NAME_MAX);
    return NULL;
}

static char *without_suffix(const char *name)
{
    return format("%.*s", (int)(strlen(name) - strlen(SERVICE_SUFFIX)), name);
}

const char *name_prefix(const char *name)
{
    char *prefix = without_suffix(name);
    prefix[strcspn(prefix, "@")] = '\0';
    return prefix;
}

const char *name_instance(const char *name)
{
    const char *at = strchr(name, '@');
    return at ? without_suffix(at + 1) : NULL;
}

bool name_is_template(const char *name)
{
    const char *instance = name_instance(name);
    return instance && !*instance;
}

bool name_is_instance(const char *name)
{
    const char *instance = name_instance(name);
    return instance && *instance;
}

const char *name_build(const char *prefix, const char *instance)
{
    return format("%s%s%s" SERVICE_SUFFIX, prefix, instance ? "@" : "", instance ? instance : "");
}

const char *name_template(const char *name)
{
    return name_build(name_prefix(name), "");
}

/* As `systemd-escape --unescape`. */
static const char *unescaped(const char *part)
{
    char *result = allocate(strlen(part) + 1);
    for (char *end = result; *part; part++) {
        if (starts_with(part, "\\x") && isxdigit((unsigned char)part[2]) &&
            isxdigit((unsigned char)part[3])) {
            *end++ = (char)strtol(format("%.2s", part + 2), NULL, 16);
            part += 3;
        } else {
            *end++ = (char)(*part == '-' ? '/' : *part);
        }
    }
    return result;
}

/* NULL if the files do not tell. */
static const char *specifier_value(char letter, const char *name)
{
    static const char *const fixed[128] = {
        ['%'] = "%",        ['C'] = "/var/cache", ['E'] = "/etc",
        ['L'] = "/var/log", ['S'] = "/var/lib",   ['t'] = "/run",
        ['h'] = "/root",    ['u'] = "root",       ['U'] = "0",
    };
    if (name_is_template(name) && strchr("iInNf", letter))
        return NULL;

    const char *prefix = name_prefix(name);
    const char *instance = name_is_instance(name) ? name_instance(name) : "";
    const char *dash = strrchr(prefix, '-');
    const char *last_part = dash ? dash + 1 : prefix;
    switch (letter) {
    case 'n':
        return name;
    case 'N':
        return without_suffix(name);
    case 'p':
        return prefix;
    case 'P':
        return unescaped(prefix);
    case 'i':
        return instance;
    case 'I':
        return unescaped(instance);
    case 'j':
        return last_part;
    case 'J':
        return unescaped(last_part);
    case 'f':
        return format("/%s", unescaped(*instance ? instance : prefix));
    default:
        return fixed[(unsigned char)letter];
    }
}

const char *expand_specifiers(const char *text, const char *name, bool *varies)
{
    const char *done = "";
    for (const char *percent; (percent = strchr(text, '%'));) {
        bool is_specifier = percent[1] == '%' || isalnum((unsigned char)percent[1]);
        const char *value = is_specifier ? specifier_value(percent[1], name) : "%";
        *varies |= !value;
        done = format("%s%.*s%s", done, (int)(percent - text), text, value ? value : "*");
        text = percent + 1 + is_specifier;
    }
    return format("%s%s", done, text);
}
