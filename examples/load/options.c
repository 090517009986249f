#include "load/options.h"

#include "common/arguments.h"
#include "load/messages.h"

#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define SECONDS_MAX 86400
#define RATE_MAX 1e7
#define COUNT_MAX 1000000
#define PAYLOAD_MAX (1024 * 1024)

static const char usage[] =
    "Usage: fanout-load --port N [OPTION]...\n"
    "Publishes numbered messages to a fan-out server and checks what each viewer receives.\n\n"
    "  --address A   the server's IPv4 address, or the path of its Unix socket (" LOOPBACK ")\n"
    "  --port N      its port\n"
    "  --protocol P  ws: WebSocket broadcast; relay: the example relay; socket.io; mqtt (ws)\n"
    "  --pid PID     report the CPU of this process and its descendants\n"
    "  --viewers N   connections that receive (200)\n"
    "  --size N      bytes in a message (20)\n"
    "  --rate R      ticks a second, kept up whatever is delivered; 0 saturates (0)\n"
    "  --burst N     messages a tick (1)\n"
    "  --backlog N   when saturating, messages published and not yet delivered (256)\n"
    "  --seconds S   how long to publish (5); SIGINT or SIGTERM ends it early\n"
    "  --warmup S    first publish this long without measuring (0)\n"
    "  --timeout S   give up on a server that is silent this long (10)\n"
    "  --runs        stay connected, and run once for each line \"SECONDS RATE\" of input\n"
    "  --json        print each result as a line of JSON\n\n"
    "Exit status: 0 if every stream was complete and intact, 1 if not, 2 for a bad option.\n";

static const struct option known_options[] = {
    {"address", required_argument, NULL, 'a'},  {"port", required_argument, NULL, 'p'},
    {"protocol", required_argument, NULL, 'P'}, {"pid", required_argument, NULL, 'i'},
    {"viewers", required_argument, NULL, 'v'},  {"size", required_argument, NULL, 'z'},
    {"rate", required_argument, NULL, 'r'},     {"burst", required_argument, NULL, 'b'},
    {"backlog", required_argument, NULL, 'B'},  {"seconds", required_argument, NULL, 's'},
    {"warmup", required_argument, NULL, 'w'},   {"timeout", required_argument, NULL, 't'},
    {"runs", no_argument, NULL, 'R'},           {"json", no_argument, NULL, 'j'},
    {"help", no_argument, NULL, 'h'},           {0},
};

static void take_option(struct options *options, int option, const char *value)
{
    switch (option) {
    case 'a':
        options->host = value;
        break;
    case 'p':
        options->port = count_argument("--port", value, 1, UINT16_MAX);
        break;
    case 'P':
        options->protocol = protocol_find(value);
        if (!options->protocol)
            errx(EXIT_USAGE, "--protocol takes ws, relay, socket.io or mqtt, not \"%s\"", value);
        break;
    case 'i':
        options->server = (pid_t)count_argument("--pid", value, 1, INT_MAX);
        break;
    case 'v':
        options->viewers = count_argument("--viewers", value, 1, COUNT_MAX);
        break;
    case 'z':
        options->size = count_argument("--size", value, MESSAGE_NUMBER_SIZE, PAYLOAD_MAX);
        break;
    case 'r':
        options->rate = number_argument("--rate", value, 0, RATE_MAX);
        break;
    case 'b':
        options->burst = count_argument("--burst", value, 1, COUNT_MAX);
        break;
    case 'B':
        options->backlog = count_argument("--backlog", value, 1, COUNT_MAX);
        break;
    case 's':
        options->seconds = number_argument("--seconds", value, 0, SECONDS_MAX);
        break;
    case 'w':
        options->warmup = number_argument("--warmup", value, 0, SECONDS_MAX);
        break;
    case 't':
        options->timeout = number_argument("--timeout", value, 0.01, SECONDS_MAX);
        break;
    case 'R':
        options->runs_from_input = true;
        break;
    case 'j':
        options->json = true;
        break;
    case 'h':
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    default:
        errx(EXIT_USAGE, "--help lists the options");
    }
}

void options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){
        .protocol = protocol_find("ws"),
        .host = LOOPBACK,
        .viewers = 200,
        .size = 20,
        .burst = 1,
        .backlog = 256,
        .seconds = 5,
        .timeout = 10,
    };
    for (int option; (option = getopt_long(argc, argv, "h", known_options, NULL)) != -1;)
        take_option(options, option, optarg);
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument \"%s\"", argv[optind]);
    options->address = net_peer(options->host, options->port);
}

bool options_read_run(struct options *options)
{
    char line[128], seconds[64], rate[64];
    if (!fgets(line, sizeof line, stdin))
        return false;
    if (sscanf(line, "%63s %63s", seconds, rate) != 2)
        errx(EXIT_USAGE, "a line of input must be \"SECONDS RATE\"");
    options->seconds = number_argument("SECONDS", seconds, 0, SECONDS_MAX);
    options->rate = number_argument("RATE", rate, 0, RATE_MAX);
    return true;
}
