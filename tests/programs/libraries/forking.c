/* A plugin that forks as it is loaded. */
#include <unistd.h>

pid_t forked_child;

void host_probe_processor(void);

__attribute__((constructor)) static void fork_at_once(void)
{
    host_probe_processor();
    forked_child = fork();
}
