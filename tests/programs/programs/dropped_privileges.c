/* A server gives up root's rights and goes on writing. No thread may keep them. */
#include "../support/program.h"

#include <glob.h>
#include <linux/capability.h>

#define NOBODY 65534

static bool is_privileged(const char *status_path)
{
    char status[4096] = {0};
    int fd = open(status_path, O_RDONLY);
    /* The thread may just have ended. */
    long size = fd < 0 ? 0 : read(fd, status, sizeof status - 1);
    close(fd);
    return size > 0 && !strstr(status, "CapEff:\t0000000000000000");
}

static int privileged_threads(void)
{
    glob_t found;
    int count = 0;
    CHECK_THAT(glob("/proc/self/task/*/status", 0, NULL, &found), ==, 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        count += is_privileged(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static void drop(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (told("raw_setresuid"))
        MUST(RAW(setresuid, NOBODY, NOBODY, NOBODY));
    if (told("raw_seteuid"))
        MUST(RAW(setresuid, -1, NOBODY, -1));
    if (told("raw_capset"))
        MUST(RAW(capset, &header, none));
    if (told("setresuid")) {
        MUST(setresuid(NOBODY, NOBODY, NOBODY));
        CHECK_THAT(privileged_threads(), ==, 0);
    }
}

void program(void)
{
    if (geteuid() || !privileged_threads())
        skip("it needs root");
    struct link *link = link_open();
    link_hold(link, IN_QUEUE);
    CHECK_THAT(privileged_threads(), ==, 2);
    drop();
    /* The bursts keep the writer from ending for want of work. */
    for (double deadline = deadline_from_now(); privileged_threads(); usleep(2000)) {
        check_deadline(deadline, "a thread has kept root's rights");
        link_write(link, 400);
    }
    link_hold(link, IN_QUEUE);
    CHECK_THAT(privileged_threads(), ==, 0);
    link_receive_all(link);
}
