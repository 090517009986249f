#include "socket/demoting_options.h"

#include "common/numbers.h"
#include "sys/kernel.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

enum {
    ON_TCP = 1 << PROTOCOL_TCP,
    ON_UDP = 1 << PROTOCOL_UDP,
};

static const struct demoting_option {
    unsigned protocols;
    int level;
    int name;
    const char *text;
} options[] = {
    {ON_TCP | ON_UDP, SOL_SOCKET, SO_ZEROCOPY, "SO_ZEROCOPY"},
    {ON_TCP | ON_UDP, SOL_SOCKET, OPTION_TIMESTAMPING, "SO_TIMESTAMPING"},
    {ON_TCP | ON_UDP, SOL_SOCKET, OPTION_TIMESTAMPING_NEW, "SO_TIMESTAMPING"},
    {ON_TCP, IPPROTO_TCP, TCP_NOTSENT_LOWAT, "TCP_NOTSENT_LOWAT"},
    {ON_TCP, IPPROTO_TCP, TCP_ULP, "TCP_ULP"},
    {ON_TCP, IPPROTO_TCP, TCP_REPAIR, "TCP_REPAIR"},
    {ON_UDP, SOL_SOCKET, OPTION_TXTIME, "SO_TXTIME"},
    {ON_UDP, IPPROTO_UDP, OPTION_UDP_CORK, "UDP_CORK"},
    {ON_UDP, IPPROTO_UDP, OPTION_UDP_SEGMENT, "UDP_SEGMENT"},
};

#define OPTIONS_END (options + sizeof options / sizeof *options)

/* Each value begins with an int or a name that is zero when unset. */
static bool is_set(const struct demoting_option *option, int value)
{
    bool is_mark = option->level == IPPROTO_TCP && option->name == TCP_NOTSENT_LOWAT;
    /* The system's default for the mark, which is no limit. */
    return value && !(is_mark && (unsigned)value == UINT_MAX);
}

const char *demoting_option_of_call(enum protocol_id protocol, int level, int name,
                                    const void *value, socklen_t size)
{
    for (const struct demoting_option *option = options; option < OPTIONS_END; option++) {
        if (!(option->protocols >> protocol & 1) || option->level != level || option->name != name)
            continue;
        int on = 0;
        if (value)
            memcpy(&on, value, smaller(size, sizeof on));
        return is_set(option, on) ? option->text : NULL;
    }
    return NULL;
}

const char *demoting_option_of_socket(enum protocol_id protocol, int fd)
{
    for (const struct demoting_option *option = options; option < OPTIONS_END; option++) {
        int value[2] = {0};
        if (option->protocols >> protocol & 1)
            kernel_get_option(fd, option->level, option->name, value, sizeof value);
        if (is_set(option, value[0]))
            return option->text;
    }
    return NULL;
}
