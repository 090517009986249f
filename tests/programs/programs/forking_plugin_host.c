/* A library that is loaded with RTLD_DEEPBIND forks in its constructor. Both processes go on. */
#include "../support/program.h"

#include <dlfcn.h>
#include <setjmp.h>

static sigjmp_buf after_probe;

static void jump_back(int number)
{
    (void)number;
    siglongjmp(after_probe, 1);
}

void host_probe_processor(void);

/* As libraries try an instruction out. The handler jumps back into the call of dlopen. */
void host_probe_processor(void)
{
    handle(SIGILL, jump_back, 0);
    if (told("probes") && !sigsetjmp(after_probe, 1))
        raise(SIGILL);
}

static void hold_on_a_new_link(void)
{
    struct link *link = link_open();
    link_hold(link, IN_QUEUE);
    link_receive_all(link);
}

void program(void)
{
    if (told("after_a_burst"))
        hold_on_a_new_link();
    void *plugin = dlopen("./libforking.so", RTLD_NOW | RTLD_DEEPBIND);
    CHECK(plugin);
    pid_t child = MUST(*(pid_t *)dlsym(plugin, "forked_child"));
    hold_on_a_new_link();
    if (child)
        await_success(child);
}
