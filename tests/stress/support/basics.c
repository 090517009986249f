#include "basics.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *allocate_zeroed(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        fail("out of memory");
    return memory;
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    if (error)
        fail("cannot start a thread: %s", strerror(error));
    return thread;
}

uint64_t roll_below(struct dice *dice, uint64_t bound)
{
    dice->state += UINT64_C(0x9e3779b97f4a7c15);
    return scramble(dice->state) % bound;
}

uint64_t roll_between(struct dice *dice, uint64_t least, uint64_t most)
{
    return least + roll_below(dice, most - least + 1);
}

bool one_in(struct dice *dice, uint64_t odds)
{
    return roll_below(dice, odds) == 0;
}

void pattern_fill(unsigned char *bytes, size_t period, size_t reach)
{
    for (size_t i = 0; i < period + reach; i++)
        bytes[i] = (unsigned char)(1 + scramble(1 + i % period) % 255);
}

static _Noreturn void explain_flags(const struct flag *flags, size_t count)
{
    fprintf(stderr, "usage: %s", program_invocation_short_name);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, " [--%s %s]", flags[i].name, flags[i].number ? "NUMBER" : "TEXT");
    fputc('\n', stderr);
    exit(2);
}

void parse_flags(int argc, char **argv, const struct flag *flags, size_t count)
{
    struct option *options = allocate_zeroed(count + 1, sizeof *options);
    for (size_t i = 0; i < count; i++)
        options[i] = (struct option){flags[i].name, required_argument, NULL, (int)i};

    for (int found; (found = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if ((size_t)found >= count)
            explain_flags(flags, count);
        const struct flag *flag = &flags[found];
        if (!flag->number)
            *flag->text = optarg;
        else if (!value_parse_count(span_of(optarg), flag->number))
            fail("--%s needs a whole number, not \"%s\"", flag->name, optarg);
    }
    if (optind < argc)
        explain_flags(flags, count);
    free(options);
}
