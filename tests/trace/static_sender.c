/* Linked statically. Makes small writes to the loopback port that it is given. */
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(EXIT_FAILURE, "usage: static-sender PORT");
    struct sockaddr_in peer = {.sin_family = AF_INET,
                               .sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10)),
                               .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&peer, sizeof peer) != 0)
        err(EXIT_FAILURE, "connect");
    for (int i = 0; i < 100; i++) {
        if (write(fd, "0123456789", 10) != 10)
            err(EXIT_FAILURE, "write");
    }
    return EXIT_SUCCESS;
}
