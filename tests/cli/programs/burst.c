/* Makes small writes to itself over loopback, and says whether they were held. */
#include <netinet/in.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    WRITES = 5
};

int main(void)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    socklen_t size = sizeof place;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int receiver = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, address, size) || listen(listener, 1) ||
        getsockname(listener, address, &size) || connect(receiver, address, size))
        return 1;
    int sender = accept(listener, NULL, NULL);
    for (int i = 0; i < WRITES; i++) {
        if (write(sender, "x", 1) != 1)
            return 1;
    }
    int arrived;
    char bytes[WRITES + 1];
    if (ioctl(receiver, FIONREAD, &arrived) || close(sender) ||
        recv(receiver, bytes, sizeof bytes, MSG_WAITALL) != WRITES)
        return 1;
    puts(arrived ? "sent" : "held");
    return 0;
}
