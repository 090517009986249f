#include "cli/service/own_files.h"

#include "cli/service/environment_file.h"
#include "cli/service/root.h"
#include "cli/service/unit_name.h"

/* Later releases know their files by this line, so it must not change. */
#define MARK "# Written by 'writefold service enable'. Changes to this file will be lost.\n"
#define SHARED_SETTINGS "/etc/default/writefold"

const char *drop_in_path(const char *unit)
{
    return format("/etc/systemd/system/%s.d/" DROP_IN_NAME, unit);
}

/* systemd takes the path for a pattern, and a unit's name can have backslashes. */
const char *optional_file(const char *path)
{
    return format("-%s", backslashed(path, GLOB_CHARACTERS));
}

const char *drop_in_text(const char *unit)
{
    struct list paths = settings_paths(unit);
    list_add(&paths, preload_path(unit));
    const char *text = MARK "[Service]\n";
    for (size_t i = 0; i < paths.count; i++)
        text = format("%sEnvironmentFile=%s\n", text, optional_file(paths.items[i]));
    return text;
}

const char *preload_path(const char *unit)
{
    return format("/etc/systemd/system/%s.d/zz-writefold.env", unit);
}

const char *preload_text(struct list libraries, const char *asan_options)
{
    return format(MARK "# Run that command again after you change the service's own LD_PRELOAD.\n%s"
                       "# A program built with AddressSanitizer would not start without this.\n%s",
                  environment_file_line("LD_PRELOAD", list_join(libraries, ":")),
                  environment_file_line("ASAN_OPTIONS", asan_options));
}

const char *settings_path(const char *unit)
{
    return format("/etc/writefold/%s.conf", unit);
}

const char *settings_text(void)
{
    return "# writefold's settings for this service, one NAME=VALUE on each line.\n"
           "# 'man 7 writefold' lists them. They apply when the service next starts.\n"
           "#WRITEFOLD_MODE=auto\n"
           "#WRITEFOLD_DELAY=1ms\n";
}

struct list settings_paths(const char *unit)
{
    struct list paths = {0};
    list_add(&paths, SHARED_SETTINGS);
    if (name_is_instance(unit))
        list_add(&paths, settings_path(name_template(unit)));
    list_add(&paths, settings_path(unit));
    return paths;
}

bool is_own_file(const char *path)
{
    const char *text = root_read(path, NULL);
    return text && starts_with(text, MARK);
}
