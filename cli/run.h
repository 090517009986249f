#ifndef WRITEFOLD_CLI_RUN_H
#define WRITEFOLD_CLI_RUN_H

/* `writefold run`. Returns only if the program could not be started. */
int run_main(int argc, char **argv);

#endif
