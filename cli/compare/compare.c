#include "cli/compare/compare.h"

#include "cli/support/arguments.h"
#include "cli/support/complain.h"
#include "cli/support/handover.h"
#include "common/values.h"

#include <stdlib.h>

#define DEFAULT_SECONDS 8
#define DEFAULT_ROUNDS 4
#define MOST_ROUNDS 10000

enum {
    OPTION_ROUNDS = OPTION_OUTPUT_END,
    OPTION_CHECK,
};

static void print_help(void)
{
    printf("Usage: writefold compare [OPTION]... PID\n"
           "Switch the shim off and on in turn under live traffic, and show before and after.\n"
           "The earlier state comes back at the end, also on Ctrl-C.\n"
           "Packets and sizes need root, or CAP_BPF and CAP_PERFMON; the rest does not.\n\n"
           "  -d, --duration S     seconds to measure, half off and half on (%d)\n"
           "      --rounds N       phases in each state (%d)\n"
           "      --check          end with status 0 if the shim helped, %d if it did not,\n"
           "                       and %d if the traffic was too little or too uneven to "
           "tell\n" OUTPUT_HELP "  -h, --help           show this help\n",
           DEFAULT_SECONDS, DEFAULT_ROUNDS, EXIT_DID_NOT_HELP, EXIT_CANNOT_TELL);
}

static bool take_option(struct compare_options *options, int option)
{
    if (option == 'd')
        return parse_time("--duration", optarg, &options->duration);
    if (option == OPTION_ROUNDS)
        return parse_amount("--rounds", optarg, MOST_ROUNDS, &options->rounds);
    if (option == OPTION_CHECK)
        return options->check = true;
    return output_take_option(&options->output, option);
}

int compare_read_options(struct compare_options *options, int argc, char **argv)
{
    static const struct option known[] = {
        OUTPUT_OPTIONS,
        {"duration", required_argument, NULL, 'd'},
        {"rounds", required_argument, NULL, OPTION_ROUNDS},
        {"check", no_argument, NULL, OPTION_CHECK},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    *options =
        (struct compare_options){.duration = DEFAULT_SECONDS * SECOND, .rounds = DEFAULT_ROUNDS};
    int option;
    while ((option = next_option(argc, argv, ":d:o:h", known)) != -1 && option != 'h') {
        if (!take_option(options, option))
            return EXIT_USAGE;
    }
    if (option == 'h') {
        print_help();
        return EXIT_SUCCESS;
    }
    if (argc - optind != 1)
        return complain_of_usage("compare", "compare needs one PID; 'writefold stat' lists them");
    return parse_pid(argv[optind], &options->pid) ? -1 : EXIT_USAGE;
}

static const char *why_no_tracer;

static const char *lack_tracer(pid_t root)
{
    (void)root;
    return why_no_tracer;
}

int compare_main(int argc, char **argv)
{
    struct compare_options options;
    int status = compare_read_options(&options, argc, argv);
    if (status >= 0)
        return status;
    why_no_tracer = become_tracer(argv);
    return compare_run(&options, &(struct instrument){.start = lack_tracer});
}
