/* dlopen, which brings code that has not been checked. */
#include "hooks/hook.h"
#include "process/code_check.h"
#include "process/deep_binding.h"
#include "process/lifecycle.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

typedef void *open_call(const char *path, int flags);

REAL_SYMBOL(real_dlopen, "dlopen");

static bool may_load(const char *path, int flags)
{
    return path && !(flags & RTLD_NOLOAD) && !process_is_retired();
}

static void *open_checked(const char *path, int flags)
{
    bool has_begun = may_load(path, flags) && code_check_begin_load();
    void *library = ((open_call *)real_address(&real_dlopen))(path, flags);
    code_check_end_load(has_begun);
    return library;
}

#ifndef __GLIBC__

HOOK_ONLY(void *, dlopen, const char *path, int flags)
{
    real_bind_all();
    return open_checked(path, flags);
}

#else

REAL_SYMBOL(real_dlmopen, "dlmopen");

/* A hash of the folders in which the object at `address` looks for libraries; 0 if not known. */
static uint64_t search_path_of(void *address)
{
    union {
        Dl_serinfo list;
        char space[2048];
    } path;
    void *object;
    if (!dladdr1(address, &(Dl_info){0}, &object, RTLD_DL_LINKMAP) ||
        dlinfo(object, RTLD_DI_SERINFOSIZE, &path.list) || path.list.dls_size > sizeof path ||
        dlinfo(object, RTLD_DI_SERINFO, &path.list))
        return 0;
    uint64_t hash = 1;
    for (const Dl_serpath *at = path.list.dls_serpath; path.list.dls_cnt--; at++)
        hash = hash * 31 + hash_of(at->dls_name, strlen(at->dls_name));
    return hash;
}

static bool searches_as_the_shim_does(void *caller)
{
    uint64_t theirs = search_path_of(caller);
    return theirs && theirs == search_path_of((void *)search_path_of);
}

FOR_ASSEMBLY void deep_dlsym(void);
FOR_ASSEMBLY void deep_dlvsym(void);
FOR_ASSEMBLY void *before_deep_dlsym(void *library, const char *name, long unused, void *caller);
FOR_ASSEMBLY void *before_deep_dlvsym(void *library, const char *name, long unused, void *caller);

void *before_deep_dlsym(void *library, const char *name, long unused, void *caller)
{
    (void)library, (void)unused;
    Dl_info object;
    if (deep_binding_must_hook(name))
        process_retire_naming(DEMOTION_DEEPBIND, dladdr(caller, &object) ? object.dli_fname : NULL);
    return (void *)dlsym;
}

void *before_deep_dlvsym(void *library, const char *name, long unused, void *caller)
{
    before_deep_dlsym(library, name, unused, caller);
    return (void *)dlvsym;
}

/* Until its imports are changed, such a library writes and closes past every hook. */
static void *open_deeply(const char *path, int flags)
{
    bool banned = process_flush_and_ban();
    struct load_counts loads = deep_binding_count_loads();
    void *library = open_checked(path, flags);
    int saved_errno = errno;
    if (library && !deep_binding_undo(library, loads, (struct lookups){deep_dlsym, deep_dlvsym}))
        process_retire_naming(DEMOTION_DEEPBIND, path);
    errno = saved_errno;
    process_resume(banned);
    return library;
}

/* These two return the function that the call is to go on to. */
FOR_ASSEMBLY void *before_dlopen(const char *path, int flags, long unused, void *caller);
FOR_ASSEMBLY void *before_dlmopen(Lmid_t space, const char *path, int flags);

void *before_dlopen(const char *path, int flags, long unused, void *caller)
{
    (void)unused;
    real_bind_all();
    if (!may_load(path, flags))
        return real_address(&real_dlopen);
    if (!strchr(path, '$') && (strchr(path, '/') || searches_as_the_shim_does(caller)))
        return (void *)(flags & RTLD_DEEPBIND ? open_deeply : open_checked);
    if (flags & RTLD_DEEPBIND)
        process_retire_naming(DEMOTION_DEEPBIND, path);
    code_check_begin_unseen_load();
    return real_address(&real_dlopen);
}

void *before_dlmopen(Lmid_t space, const char *path, int flags)
{
    real_bind_all();
    /* Another namespace has a libc of its own, with no hooks in front. */
    if (path && (space != LM_ID_BASE || (flags & RTLD_DEEPBIND)))
        process_retire_naming(DEMOTION_DEEPBIND, path);
    if (may_load(path, flags))
        code_check_begin_unseen_load();
    return real_address(&real_dlmopen);
}

/* glibc takes the search path and $ORIGIN from the return address, so these go on by a jump.
 * They give that address to the function above as a fourth argument. */
/* clang-format off */
#if defined(__x86_64__)
#define JUMPING_HOOK(name)                  \
    __asm__(ASSEMBLY_HOOK(name)             \
            "    mov (%rsp), %rcx\n"        \
            "    push %rdi\n"               \
            "    push %rsi\n"               \
            "    push %rdx\n"               \
            "    call before_" #name "\n"   \
            "    pop %rdx\n"                \
            "    pop %rsi\n"                \
            "    pop %rdi\n"                \
            "    jmp *%rax\n"               \
            ASSEMBLY_END(name))
#else
#define JUMPING_HOOK(name)                  \
    __asm__(ASSEMBLY_HOOK(name)             \
            "    stp x30, x2, [sp, -32]!\n" \
            "    stp x0, x1, [sp, 16]\n"    \
            "    mov x3, x30\n"             \
            "    bl before_" #name "\n"     \
            "    mov x16, x0\n"             \
            "    ldp x0, x1, [sp, 16]\n"    \
            "    ldp x30, x2, [sp], 32\n"   \
            "    br x16\n"                  \
            ASSEMBLY_END(name))
#endif
/* clang-format on */

JUMPING_HOOK(dlopen);
JUMPING_HOOK(dlmopen);
JUMPING_HOOK(deep_dlsym);
JUMPING_HOOK(deep_dlvsym);
__asm__(".hidden deep_dlsym, deep_dlvsym");

#endif
