#include "common/arguments.h"

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

static bool parse_number(const char *text, double least, double most, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && *end == '\0' && *value >= least && *value <= most;
}

double number_argument(const char *option, const char *text, double least, double most)
{
    double value;
    if (!parse_number(text, least, most, &value))
        errx(EXIT_USAGE, "%s takes a number from %.10g to %.10g, not \"%s\"", option, least, most,
             text);
    return value;
}

unsigned count_argument(const char *option, const char *text, unsigned least, unsigned most)
{
    double value;
    if (!parse_number(text, least, most, &value) || value != (unsigned)value)
        errx(EXIT_USAGE, "%s takes a whole number from %u to %u, not \"%s\"", option, least, most,
             text);
    return (unsigned)value;
}
