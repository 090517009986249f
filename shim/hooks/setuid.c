/* The calls that change what a writer inherits: rights, namespaces and scheduling. */
#include "hooks/hook.h"
#include "process/lifecycle.h"

#include <pthread.h>
#include <sys/types.h>

#define ALONE(name, arguments, ...) \
    UNVERSIONED(int, name, return WHILE_BANNED(process_pause(), real arguments), __VA_ARGS__)

/* clang-format off */
ALONE(setuid, (user), uid_t user)
ALONE(seteuid, (user), uid_t user)
ALONE(setreuid, (actual, effective), uid_t actual, uid_t effective)
ALONE(setresuid, (actual, effective, saved), uid_t actual, uid_t effective, uid_t saved)
ALONE(setgid, (group), gid_t group)
ALONE(setegid, (group), gid_t group)
ALONE(setregid, (actual, effective), gid_t actual, gid_t effective)
ALONE(setresgid, (actual, effective, saved), gid_t actual, gid_t effective, gid_t saved)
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

#define SCHEDULES(name, arguments, ...)            \
    HOOK(int, name, __VA_ARGS__)                   \
    {                                              \
        bool banned = process_before_scheduling(); \
        int result = REAL(name) arguments;         \
        process_after_scheduling(banned);          \
        return result;                             \
    }

/* clang-format off */
SCHEDULES(sched_setscheduler, (thread, policy, parameters),
          pid_t thread, int policy, const void *parameters)
SCHEDULES(pthread_setschedparam, (thread, policy, parameters),
          pthread_t thread, int policy, const void *parameters)
/* clang-format on */
