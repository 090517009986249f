/* A library that is loaded with RTLD_DEEPBIND forks in its constructor. Both processes go on. */
#include "../support/program.h"

#include <dlfcn.h>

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
