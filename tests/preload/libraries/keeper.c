/*
 * Chains signal handlers, as libjsig and crash reporters do. Its own handler of SIGUSR1 stays in
 * the kernel and calls the one that it was last given, and then the one that was there before.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stddef.h>

static struct sigaction given;
static struct sigaction earlier;

static void call(const struct sigaction *action, int number, siginfo_t *info, void *context)
{
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        return;
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(number, info, context);
    else
        action->sa_handler(number);
}

static void call_both(int number, siginfo_t *info, void *context)
{
    call(&given, number, info, context);
    call(&earlier, number, info, context);
}

int sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    __typeof__(&sigaction) next = dlsym(RTLD_NEXT, "sigaction");
    if (number != SIGUSR1 || !action)
        return next(number, action, previous);
    earlier = given;
    given = *action;
    struct sigaction own = {.sa_sigaction = call_both, .sa_flags = SA_SIGINFO};
    return earlier.sa_handler ? 0 : next(number, &own, &earlier);
}
