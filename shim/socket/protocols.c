#include "socket/protocols.h"

#include "socket/tcp.h"
#include "socket/udp.h"
#include "socket/unix_stream.h"

const struct protocol *const protocols[PROTOCOL_COUNT] = {
    [PROTOCOL_TCP] = &tcp_protocol,
    [PROTOCOL_UNIX] = &unix_protocol,
    [PROTOCOL_UDP] = &udp_protocol,
};
