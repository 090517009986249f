#include "cli/run.h"

#include "cli/support/arguments.h"
#include "cli/support/complain.h"
#include "cli/support/locate.h"
#include "cli/target/program.h"
#include "common/settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The loader splits LD_PRELOAD at these, and has no way to quote them. */
#define PRELOAD_SEPARATORS " :"

enum {
    OPTION_OFF = 256,
    OPTION_FIRST_SETTING,
};

static void print_help(void)
{
    static const char *const placeholders[] = {
        [KIND_SWITCH] = "0|1",     [KIND_WORD] = "WORD",   [KIND_DURATION] = "TIME",
        [KIND_SIZE] = "SIZE",      [KIND_COUNT] = "COUNT", [KIND_PORTS] = "LIST",
        [KIND_WORD_LIST] = "LIST", [KIND_PATH] = "FILE",
    };
    puts("Usage: writefold run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
         "Run COMMAND with the shim preloaded. Each option sets the variable that it names.\n");
    for (enum setting which = 0; which < SETTING_COUNT; which++) {
        const struct setting_info *info = &setting_table[which];
        char flag[64];
        snprintf(flag, sizeof flag, "--%s %s", info->flag, placeholders[info->kind]);
        printf("  %-22s%s, default %s\n      %s\n      accepts %s\n", flag, info->variable,
               info->initial, info->help, info->accepted);
    }
    puts("  --off                 the same as --enabled 0\n"
         "  -h, --help            show this help\n"
         "  -V, --version         show the version\n\n"
         "The status is COMMAND's own, or 2 for a bad option or variable, 126 if COMMAND\n"
         "cannot be run, and 127 if it is not found.");
}

static void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        checked_allocation(NULL);
}

static bool set_from_flag(enum setting which, const char *value)
{
    const struct setting_info *info = &setting_table[which];
    /* Without this, `--report -- server` would report to a file named "--". */
    if (strncmp(value, "--", 2) == 0) {
        complain_of_usage("run", "--%s needs a value", info->flag);
        return false;
    }
    if (!check_setting(which, value))
        return false;
    set_variable(info->variable, value);
    return true;
}

static void refuse_variable(enum setting_problem problem, const char *line, void *valid)
{
    complain("%s%s", line,
             problem == PROBLEM_UNKNOWN_NAME ? "; 'writefold run --help' lists them" : "");
    *(bool *)valid = false;
}

static bool environment_is_valid(void)
{
    bool valid = true;
    struct settings settings;
    settings_default(&settings);
    settings_read_environment(&settings, environ, refuse_variable, &valid);
    return valid;
}

static void append_to_list(const char *variable, const char *list, const char *entry)
{
    size_t size = strlen(list) + strlen(entry) + 2;
    char *joined = resize_array(NULL, size, 1);
    snprintf(joined, size, "%s%s%s", list, *list ? ":" : "", entry);
    set_variable(variable, joined);
    free(joined);
}

/*
 * The shim goes last: its flushes are raw system calls, which a library after it would miss, and
 * sanitizers insist on being first. Any other copy of it goes, or writes would pass through two.
 */
static void append_to_preload(const char *library)
{
    const char *inherited = getenv("LD_PRELOAD");
    char *entries = checked_allocation(strdup(inherited ? inherited : ""));
    size_t size = strlen(entries) + 1;
    struct text kept = text_in(resize_array(NULL, size, 1), size);
    char *rest;
    for (const char *entry = strtok_r(entries, PRELOAD_SEPARATORS, &rest); entry;
         entry = strtok_r(NULL, PRELOAD_SEPARATORS, &rest)) {
        const char *slash = strrchr(entry, '/');
        if (strcmp(slash ? slash + 1 : entry, LIBRARY_NAME) == 0)
            continue;
        text_add(&kept, kept.length ? ":" : "");
        text_add(&kept, entry);
    }
    append_to_list("LD_PRELOAD", kept.data, library);
    free(kept.data);
    free(entries);
}

static bool preload(char *library)
{
    if (access(library, R_OK) != 0) {
        complain("cannot read %s: %s", library, strerror(errno));
        return false;
    }
    if (!strpbrk(library, PRELOAD_SEPARATORS)) {
        append_to_preload(library);
        return true;
    }
    if (strpbrk(library, ":;")) {
        complain("the loader cannot take the path %s; install under one without ':' or ';'",
                 library);
        return false;
    }
    /* LD_LIBRARY_PATH, unlike LD_PRELOAD, can hold a space. */
    char *slash = strrchr(library, '/');
    *slash = '\0';
    const char *folders = getenv("LD_LIBRARY_PATH");
    append_to_list("LD_LIBRARY_PATH", folders ? folders : "", library);
    append_to_preload(slash + 1);
    return true;
}

static int start(char **command)
{
    char *library = locate_part(LIBRARY_NAME);
    if (!library)
        complain("cannot find " LIBRARY_NAME " beside this command or in " INSTALLED_PARTS
                 "; build or install writefold again");
    bool preloaded = library && preload(library);
    free(library);
    if (!preloaded)
        return EXIT_FAILURE;

    char *path = locate_program(command[0]);
    enum obstacle obstacle = path ? program_obstacle(path) : OBSTACLE_NONE;
    if (obstacle != OBSTACLE_NONE)
        complain("warning: %s %s; its writes will not be coalesced", command[0],
                 obstacle_text(obstacle));

    /* execvp() would hand a binary that the kernel cannot run to the shell, as a script. */
    if (obstacle == OBSTACLE_OTHER_MACHINE)
        execv(path, command);
    else
        execvp(command[0], command);
    int error = errno;
    complain("cannot run %s: %s", command[0],
             path && error == ENOENT ? "its interpreter is missing" : strerror(error));
    free(path);
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int run_main(int argc, char **argv)
{
    struct option options[SETTING_COUNT + 4] = {
        [SETTING_COUNT] = {"off", no_argument, NULL, OPTION_OFF},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
    };
    for (int which = 0; which < SETTING_COUNT; which++)
        options[which] = (struct option){setting_table[which].flag, required_argument, NULL,
                                         OPTION_FIRST_SETTING + which};

    for (int option; (option = next_option(argc, argv, "+:hV", options)) != -1;) {
        if (option == 'h') {
            print_help();
            return EXIT_SUCCESS;
        }
        if (option == 'V') {
            puts("writefold " WRITEFOLD_VERSION);
            return EXIT_SUCCESS;
        }
        if (option == OPTION_OFF)
            set_variable(setting_table[SETTING_ENABLED].variable, "0");
        else if (option == '?' || !set_from_flag(option - OPTION_FIRST_SETTING, optarg))
            return EXIT_USAGE;
    }
    if (optind == argc)
        return complain_of_usage("run", "run needs a command, as in: writefold run -- ./server");
    return environment_is_valid() ? start(argv + optind) : EXIT_USAGE;
}
