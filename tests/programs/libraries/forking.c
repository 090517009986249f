/* A plugin that forks as it is loaded. */
#include <unistd.h>

pid_t forked_child;

__attribute__((constructor)) static void fork_at_once(void)
{
    forked_child = fork();
}
