#include "cli/service/service.h"

#include "cli/service/disable.h"
#include "cli/service/edit.h"
#include "cli/service/enable.h"
#include "cli/service/messages.h"
#include "cli/service/root.h"
#include "cli/service/unit_name.h"
#include "cli/support/arguments.h"

#include <stdio.h>
#include <string.h>

static const char help[] =
    "Usage: writefold service enable [OPTION]... UNIT\n"
    "       writefold service disable [OPTION]... UNIT\n"
    "Set up a systemd service to start with the shim, or undo that.\n\n"
    "The service keeps the libraries that it already has in LD_PRELOAD, and its\n"
    "settings go in /etc/writefold/UNIT.conf. Nothing is reloaded or restarted:\n"
    "the commands for that are printed.\n\n"
    "  --dry-run   show what would change, and change nothing\n"
    "  --root DIR  work on the system whose files are under DIR\n"
    "  -h, --help  show this help";

static void print_next_commands(const char *name)
{
    if (name_is_template(name))
        name = name_build(name_prefix(name), "*");
    const char *quote = strpbrk(name, "\\*") ? "'" : "";
    tell("To apply this, run%s:", *root_folder() ? " on that system" : "");
    tell("    systemctl daemon-reload");
    tell("    systemctl restart %s%s%s%s", *name == '-' ? "-- " : "", quote, name, quote);
}

int service_main(int argc, char **argv)
{
    static const struct option options[] = {
        {"dry-run", no_argument, NULL, 'n'},
        {"root", required_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *root = "/";
    bool dry_run = false;
    for (int option; (option = next_option(argc, argv, ":h", options)) != -1;) {
        if (option == '?')
            return EXIT_USAGE;
        if (option == 'h') {
            puts(help);
            return EXIT_SUCCESS;
        }
        if (option == 'r')
            root = optarg;
        else
            dry_run = true;
    }
    /* An unset shell variable must not come to mean the real root. */
    if (!*root)
        return complain_of_usage("service", "--root needs a value");
    if (optind == argc || !is_one_of(argv[optind], "enable disable"))
        return complain_of_usage("service", "service needs the word enable or disable, as in: "
                                            "writefold service enable nginx");
    if (argc - optind != 2)
        return complain_of_usage("service", "service %s needs one unit", argv[optind]);
    const char *name = name_from_argument(argv[optind + 1]);
    if (!name)
        return EXIT_USAGE;

    root_set(root);
    if (dry_run)
        edit_set_dry_run();
    struct unit_file file = find_unit_file(name);
    bool enable = strcmp(argv[optind], "enable") == 0;
    bool changed = enable ? enable_service(file) : disable_service(file);
    if (changed && !dry_run && file.path)
        print_next_commands(file.name);
    return EXIT_SUCCESS;
}
