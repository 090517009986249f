#include "socket/check.h"

#include "socket/identity.h"
#include "socket/tcp.h"
#include "sys/live_settings.h"

bool check_may_hold(struct socket *socket)
{
    int fd = socket->fd;
    uint32_t epoch = PEEK(live_settings.epoch);
    enum permission permission = PEEK(socket->permission);
    if (permission == SOCKET_SHUT_DOWN || socket_is_direct(socket) || fd < 0)
        return false;
    /* A copy of the descriptor has an identity of its own to note. */
    if (permission != SOCKET_UNCHECKED && socket->checked_epoch == epoch && identity_is_noted(fd))
        return permission == SOCKET_ALLOWED;
    bool is_known = socket_has(socket, TRAIT_PLAIN_OPTIONS) && !socket_is_shared(socket);
    if (!(is_known && socket_has(socket, TRAIT_JUST_ACCEPTED)) && !socket->protocol->can_send(fd))
        return false;
    identity_of(fd);
    if (!socket_holds(socket))
        identity_note_endpoints(fd);
    socket_note_check(socket, epoch, live_settings_admit(fd, tcp_ports));
    if (PEEK(socket->permission) == SOCKET_EXCLUDED)
        return false;
    if (!socket_has(socket, TRAIT_PLAIN_OPTIONS) && tcp_has_demoting_option(fd)) {
        socket_demote(socket, DEMOTION_OPTION);
        return false;
    }
    if (!is_known) {
        check_nagle(socket);
        socket_set_trait(socket, TRAIT_PROGRAM_CORKS, tcp_is_corked(fd));
    }
    return true;
}

void check_nagle(struct socket *socket)
{
    /* Another process may have changed it. */
    if (socket_has(socket, TRAIT_NAGLE_IS_SURE) && !socket_is_shared(socket))
        return;
    socket_set_trait(socket, TRAIT_NAGLE, tcp_has_nagle(socket->fd));
    socket_set_trait(socket, TRAIT_NAGLE_IS_SURE, true);
}

bool check_may_push(struct socket *socket)
{
    /* The one question that settles it for most sockets comes first. */
    if (PEEK(socket->permission) == SOCKET_UNCHECKED)
        check_nagle(socket);
    return socket_has(socket, TRAIT_NAGLE) && check_may_hold(socket) &&
           socket_has(socket, TRAIT_NAGLE) && !socket_has(socket, TRAIT_PROGRAM_CORKS);
}
