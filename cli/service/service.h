#ifndef WRITEFOLD_CLI_SERVICE_H
#define WRITEFOLD_CLI_SERVICE_H

/* `writefold service`. It reads systemd's files itself, so it needs no running systemd. */
int service_main(int argc, char **argv);

#endif
