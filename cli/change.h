#ifndef WRITEFOLD_CLI_CHANGE_H
#define WRITEFOLD_CLI_CHANGE_H

/* `writefold on` and `writefold off`, by argv[0]. */
int switch_main(int argc, char **argv);
/* `writefold set`. */
int set_main(int argc, char **argv);

#endif
