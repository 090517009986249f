#include "sys/libc_parts.h"

#include <features.h> /* defines __GLIBC__ */

#ifdef __GLIBC__

#include "common/text.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <string.h>

/* From libc's own folder, since a search could find the part of another glibc. */
static void load_beside(const char *libc, const char *name)
{
    __typeof__(&dlopen) open_unhooked = dlsym(RTLD_NEXT, "dlopen");
    char buffer[PATH_MAX];
    struct text path = text_in(buffer, sizeof buffer);
    for (const char *at = libc; strchr(at, '/'); at++)
        text_add_char(&path, *at);
    text_add(&path, name);
    /* The program's own dlerror() must not find our failure. */
    if (!open_unhooked(name, RTLD_LAZY | RTLD_GLOBAL | RTLD_NOLOAD) &&
        !open_unhooked(buffer, RTLD_LAZY | RTLD_GLOBAL))
        (void)dlerror();
}

void libc_parts_load(void)
{
    const char *version = gnu_get_libc_version();
    Dl_info libc;
    if (strverscmp(version, "2.34") >= 0 || !dladdr(version, &libc))
        return;
    load_beside(libc.dli_fname, "libpthread.so.0");
    load_beside(libc.dli_fname, "librt.so.1");
}

#else

void libc_parts_load(void)
{
}

#endif
