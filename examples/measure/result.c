#include "measure/result.h"

#include "measure/clock.h"
#include "measure/cpu.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SETTLE_MICROSECONDS 2000

/* The clock of a running process lags by up to a tick, so the server gets time to fall asleep. */
static uint64_t settled_cpu(pid_t server)
{
    if (!server)
        return 0;
    usleep(SETTLE_MICROSECONDS);
    return cpu_of_tree(server);
}

void result_begin(struct result *result, pid_t server)
{
    memset(result, 0, sizeof *result);
    result->server = server;
    result->server_cpu = settled_cpu(server);
    result->load_cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    result->nanoseconds = clock_now();
}

void result_end(struct result *result)
{
    result->nanoseconds = clock_now() - result->nanoseconds;
    result->load_cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID) - result->load_cpu;
    result->server_cpu = settled_cpu(result->server) - result->server_cpu;
}

static double microseconds_at(const struct latency *latency, double share)
{
    return (double)latency_percentile(latency, share) / 1e3;
}

static void print_latency(const char *name, const struct latency *latency, bool json)
{
    printf(json ? ", \"%s_us\": {\"p50\": %.1f, \"p90\": %.1f, \"p99\": %.1f, \"max\": %.1f}"
                : "%-11s p50 %.0f us, p90 %.0f us, p99 %.0f us, max %.0f us\n",
           name, microseconds_at(latency, 0.5), microseconds_at(latency, 0.9),
           microseconds_at(latency, 0.99), microseconds_at(latency, 1));
}

static void print_totals_as_json(const struct result *result)
{
    double seconds = seconds_of(result->nanoseconds);
    printf("\"published\": %" PRIu64 ", \"deliveries\": %" PRIu64 ", \"bytes\": %" PRIu64
           ", \"packets\": %" PRIu64 ", \"seconds\": %.9f, \"per_second\": %.1f"
           ", \"load_cpu_seconds\": %.9f",
           result->published, result->deliveries, result->bytes, result->packets, seconds,
           (double)result->deliveries / seconds, seconds_of(result->load_cpu));
    if (result->server)
        printf(", \"server_cpu_seconds\": %.9f", seconds_of(result->server_cpu));
}

static void print_cpu(const char *name, uint64_t cpu, const struct result *result)
{
    printf("%-11s %.2f cores, %.3f us a delivery\n", name,
           (double)cpu / (double)result->nanoseconds,
           (double)cpu / 1e3 / (double)result->deliveries);
}

static void print_totals_as_text(const struct result *result)
{
    double seconds = seconds_of(result->nanoseconds);
    printf("deliveries  %" PRIu64 " in %.2f s, %.0f a second, every stream intact\n",
           result->deliveries, seconds, (double)result->deliveries / seconds);
    if (result->deliveries == 0)
        return;
    if (result->packets)
        printf("packets     %" PRIu64 ", %.3f a delivery, %.0f bytes each\n", result->packets,
               (double)result->packets / (double)result->deliveries,
               (double)result->bytes / (double)result->packets);
    if (result->server)
        print_cpu("server CPU", result->server_cpu, result);
    print_cpu("load CPU", result->load_cpu, result);
}

void result_print(const struct result *result, const struct latency *handshakes, bool json)
{
    if (json) {
        putchar('{');
        print_totals_as_json(result);
    } else {
        print_totals_as_text(result);
    }
    print_latency("latency", &result->latency, json);
    if (handshakes)
        print_latency("handshake", handshakes, json);
    if (json)
        puts("}");
    fflush(stdout);
}
