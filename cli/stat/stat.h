#ifndef WRITEFOLD_CLI_STAT_H
#define WRITEFOLD_CLI_STAT_H

/* `writefold stat`. */
int stat_main(int argc, char **argv);

#endif
