/* Values of command-line options. A bad one ends the program with EXIT_USAGE. */
#ifndef EXAMPLES_ARGUMENTS_H
#define EXAMPLES_ARGUMENTS_H

#define EXIT_USAGE 2

double number_argument(const char *option, const char *text, double least, double most);
unsigned count_argument(const char *option, const char *text, unsigned least, unsigned most);

#endif
