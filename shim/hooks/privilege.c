/* The calls that change rights or namespaces. They must find no thread of the shim's. */
#include "core/process.h"
#include "hooks/hook.h"

#include <sys/types.h>

#define ALONE(name, arguments, ...)        \
    HOOK(int, name, __VA_ARGS__)           \
    {                                      \
        bool banned = process_pause();     \
        int result = REAL(name) arguments; \
        process_resume(banned);            \
        return result;                     \
    }

/* clang-format off */
ALONE(setuid, (user), uid_t user)
ALONE(seteuid, (user), uid_t user)
ALONE(setreuid, (real, effective), uid_t real, uid_t effective)
ALONE(setresuid, (real, effective, saved), uid_t real, uid_t effective, uid_t saved)
ALONE(setgid, (group), gid_t group)
ALONE(setegid, (group), gid_t group)
ALONE(setregid, (real, effective), gid_t real, gid_t effective)
ALONE(setresgid, (real, effective, saved), gid_t real, gid_t effective, gid_t saved)
ALONE(setfsuid, (user), uid_t user)
ALONE(setfsgid, (group), gid_t group)
ALONE(setgroups, (count, groups), size_t count, const gid_t *groups)
ALONE(initgroups, (user, group), const char *user, gid_t group)
ALONE(capset, (header, data), void *header, const void *data)
ALONE(setns, (fd, kind), int fd, int kind)
/* clang-format on */

HOOK(int, unshare, int flags)
{
    bool banned = process_before_unshare((unsigned)flags);
    int result = REAL(unshare)(flags);
    process_resume(banned);
    return result;
}

EARLY_HOOK(AS_IS(SYS_prctl), int, prctl, int operation, ...)
{
    long arguments[4];
    TAKE_ARGUMENTS(operation, arguments);
    bool banned = process_before_prctl(operation, arguments[0], arguments[1]);
    int result = REAL(prctl)(operation, arguments[0], arguments[1], arguments[2], arguments[3]);
    process_resume(banned);
    return result;
}
