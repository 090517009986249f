#include "sys/clock.h"

#include <dlfcn.h>

void clock_start(void)
{
    /* musl answers to this name too. */
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    void *own = libc ? dlsym(libc, "clock_gettime") : NULL;
    if (own)
        clock_reader = own;
    else
        (void)dlerror();
}
