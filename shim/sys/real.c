#include "sys/real.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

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

#ifdef __GLIBC__
/* Before glibc 2.36, RTLD_NEXT finds a name's oldest version, and these behave differently. */
static void *find_newest(const char *name)
{
    static const char *const versions[][2] = {
        {"posix_spawn", "GLIBC_2.15"}, {"posix_spawnp", "GLIBC_2.15"},
        {"quick_exit", "GLIBC_2.24"},  {"pthread_kill", "GLIBC_2.34"},
        {"lio_listio", "GLIBC_2.4"},
    };
    bool finds_oldest = strverscmp(gnu_get_libc_version(), "2.36") < 0;
    for (size_t i = 0; finds_oldest && i < sizeof versions / sizeof *versions; i++) {
        if (strcmp(name, versions[i][0]) == 0)
            return dlvsym(RTLD_NEXT, name, versions[i][1]);
    }
    return NULL;
}
#else
#define find_newest(name) NULL
#endif

void *real_bind(struct real_symbol *symbol)
{
    int saved_errno = errno;
    void *address = find_newest(symbol->name);
    if (!address)
        address = dlsym(RTLD_NEXT, symbol->name);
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
