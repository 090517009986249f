#include "base/real.h"

#include <dlfcn.h>
#include <errno.h>

extern struct real_symbol __start_real_symbols[] __attribute__((visibility("hidden")));
extern struct real_symbol __stop_real_symbols[] __attribute__((visibility("hidden")));

long libc_result(long result)
{
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

static long missing(void)
{
    return libc_result(-ENOSYS);
}

void *real_bind(struct real_symbol *symbol)
{
    int saved_errno = errno;
    void *address = dlsym(RTLD_NEXT, symbol->name);
    if (!address) {
        /* The program's own dlerror() must not find our failure. */
        (void)dlerror();
        address = (void *)missing;
    }
    POKE(symbol->address, address);
    errno = saved_errno;
    return address;
}

void real_bind_all(void)
{
    for (struct real_symbol *symbol = __start_real_symbols; symbol < __stop_real_symbols; symbol++)
        real_bind(symbol);
}
