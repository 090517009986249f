#include "cli/trace_output.h"

#include "cli/clock.h"
#include "cli/message.h"
#include "common/values.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

bool output_take_option(struct output *output, int option)
{
    if (option == 'o')
        output->report_path = optarg;
    else if (option == OPTION_SVG)
        output->chart_path = optarg;
    else if (option == OPTION_JSON)
        output->json = true;
    else
        return false;
    return true;
}

static bool complain_of_writing(const char *path)
{
    complain("cannot write to %s: %s", path ? path : "standard output", strerror(errno));
    return false;
}

static bool open_file(const char *path, FILE **file)
{
    return !path || (*file = fopen(path, "we")) || complain_of_writing(path);
}

static bool flush_file(const char *path, FILE *file)
{
    bool is_whole = fflush(file) == 0 && !ferror(file);
    clearerr(file);
    return is_whole || complain_of_writing(path);
}

static bool close_file(const char *path, FILE *file)
{
    return !path || (flush_file(path, file) && (fclose(file) == 0 || complain_of_writing(path)));
}

bool output_flush(const struct output *output)
{
    return flush_file(output->report_path, output->report);
}

bool output_open(struct output *output)
{
    output->report = stdout;
    return open_file(output->report_path, &output->report) &&
           open_file(output->chart_path, &output->chart);
}

bool output_close(struct output *output)
{
    bool report_is_whole = close_file(output->report_path, output->report);
    return close_file(output->chart_path, output->chart) && report_is_whole;
}

bool parse_amount(const char *what, const char *argument, uint64_t most, uint64_t *amount)
{
    if (value_parse_count(span_of(argument), amount) && *amount && *amount <= most)
        return true;
    complain("%s \"%s\" is not valid: expected a whole number from 1 to %" PRIu64, what, argument,
             most);
    return false;
}

static sigset_t held;

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void hold_signals(sigset_t *earlier_mask)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGPIPE, SIGCHLD};
    sigemptyset(&held);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&held, numbers[i]);
    /* Held, it would arrive in spite of nohup. */
    if (!is_ignored(SIGHUP))
        sigaddset(&held, SIGHUP);
    sigprocmask(SIG_BLOCK, &held, earlier_mask);
}

siginfo_t wait_for_signal(uint64_t deadline)
{
    for (;;) {
        uint64_t now = monotonic_now();
        uint64_t left = deadline > now ? deadline - now : 0;
        struct timespec timeout = {(time_t)(left / SECOND), (long)(left % SECOND)};
        siginfo_t signal;
        if (sigtimedwait(&held, &signal, &timeout) > 0)
            return signal;
        if (errno != EINTR)
            return (siginfo_t){0};
    }
}
