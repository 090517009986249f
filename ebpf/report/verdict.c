#include "ebpf/report/verdict.h"

#include "common/values.h"
#include "ebpf/report/sample.h"

#include <stdio.h>

#define FEWEST_CALLS 20
/* Writes a send from which `auto` is worth having, and `delay` worth the latency that it adds. */
#define AUTO_WORTH 1.3
#define DELAY_WORTH 2.0

static const uint64_t delay_windows[PREDICTIONS - 1] = {MILLISECOND, 5 * MILLISECOND,
                                                        25 * MILLISECOND};

static double clamp(double value, double least, double most)
{
    return value < least ? least : value > most ? most : value;
}

/* A server with many small writes spends nearly all its system time on sending them. */
static double sending_share_of_cpu(const struct cpu_time *cpu)
{
    uint64_t sampled = cpu->user_ns + cpu->system_ns;
    return sampled ? clamp((double)cpu->system_ns / (double)sampled, 0, 0.98) : 0;
}

static double cpu_per_call(const struct trace_counts *counts)
{
    return (double)counts->cpu.total_ns / (double)sizes_count(&counts->calls);
}

/* A gap parts two writes if a window ends in it, and the chance of that is gap / window. */
static double bridged(uint64_t gaps, double their_sum, double window)
{
    return clamp((double)gaps - their_sum / window, 0, (double)gaps);
}

static double paused_gaps_bridged(const struct trace_counts *counts, double window)
{
    double sum = 0;
    for (const struct gap_bucket *at = counts->paused_gaps; at < counts->paused_gaps + BUCKETS;
         at++)
        sum += bridged(at->count, (double)at->nanoseconds, window);
    return sum;
}

/*
 * A busy thread whose writes are held is back at a socket sooner, by the time that it spent on
 * sending. And a gap counts for no more than the work in it: the rest was a wait for the CPU.
 */
static double busy_gaps_bridged(const struct trace_counts *counts, double window)
{
    double shrink = 1 - sending_share_of_cpu(&counts->cpu);
    double sum = 0;
    for (const struct gap_bucket *at = counts->busy_gaps; at < counts->busy_gaps + BUCKETS; at++) {
        double work = clamp((double)at->strides * cpu_per_call(counts), 0, (double)at->nanoseconds);
        sum += bridged(at->count, shrink * work, window);
    }
    return sum;
}

/* While a thread holds, each moment of its other work earns it the time of the sends in between. */
static double auto_window(const struct trace_counts *counts, const struct settings *defaults)
{
    double share = sending_share_of_cpu(&counts->cpu);
    double unearned = 1 - share / (1 - share);
    double delay = (double)defaults->number[SETTING_DELAY];
    double most = (double)settings_max_delay(defaults);
    return unearned * most > delay ? delay / unearned : most;
}

static void predict(struct prediction *prediction, const struct trace_counts *counts,
                    const struct settings *defaults, double merged)
{
    double calls = (double)sizes_count(&counts->calls);
    double small_bytes = 0;
    for (unsigned i = 0; bucket_least(i) < defaults->number[SETTING_SMALL]; i++)
        small_bytes += (double)(counts->calls.buckets[i] * bucket_least(i));

    double sends = calls - merged;
    sends = clamp(sends, calls / (double)defaults->number[SETTING_BATCH_WRITES], calls);
    sends = clamp(sends, small_bytes / (double)defaults->number[SETTING_BATCH_BYTES], calls);
    prediction->merged_share = 1 - sends / calls;
    prediction->writes_per_send = calls / sends;
}

static void predict_all(struct prediction predictions[PREDICTIONS],
                        const struct trace_counts *counts)
{
    struct settings defaults;
    settings_default(&defaults);

    snprintf(predictions->settings, sizeof predictions->settings, "WRITEFOLD_MODE=auto");
    predict(predictions, counts, &defaults,
            busy_gaps_bridged(counts, auto_window(counts, &defaults)));

    for (unsigned i = 1; i < PREDICTIONS; i++) {
        uint64_t window = delay_windows[i - 1];
        struct text settings = text_in(predictions[i].settings, sizeof predictions[i].settings);
        text_add(&settings, "WRITEFOLD_MODE=delay WRITEFOLD_DELAY=");
        value_format_duration(&settings, window);
        predict(&predictions[i], counts, &defaults,
                busy_gaps_bridged(counts, (double)window) +
                    paused_gaps_bridged(counts, (double)window));
    }
}

#define CONCLUDE(verdict, its_answer, ...) \
    ((verdict)->answer = (its_answer),     \
     (void)snprintf((verdict)->sentence, sizeof(verdict)->sentence, __VA_ARGS__))

static void judge(struct verdict *verdict, const struct trace_counts *counts)
{
    const struct prediction *best = verdict->predictions;
    bool stalls = counts->nagled_splits * 10 >= sizes_count(&counts->calls);
    if (best->writes_per_send >= AUTO_WORTH || stalls) {
        verdict->settings = best->settings;
        CONCLUDE(verdict, "helps",
                 "The shim will help, with its default settings: about %.0f%% of its send calls "
                 "would merge away%s.",
                 100 * best->merged_share,
                 stalls ? ", and split replies would no longer wait for Nagle's algorithm" : "");
        return;
    }
    for (best++; best < verdict->predictions + PREDICTIONS; best++) {
        if (best->writes_per_send >= DELAY_WORTH) {
            verdict->settings = best->settings;
            CONCLUDE(verdict, "helps",
                     "The shim will help only if pushed data may wait: with %s about %.0f%% of its "
                     "send calls would merge away.",
                     best->settings, 100 * best->merged_share);
            return;
        }
    }
    CONCLUDE(verdict, "batches_already",
             "It batches already: under this load it leaves the shim next to nothing to merge.");
}

static const char *how_it_bypasses(enum obstacle obstacle)
{
    if (obstacle == OBSTACLE_GO)
        return "is a Go program";
    if (obstacle == OBSTACLE_STATIC)
        return "is statically linked";
    return "makes its own system calls, as Go and static programs do";
}

void verdict_reach(struct verdict *verdict, const struct trace_counts *counts,
                   enum obstacle obstacle)
{
    *verdict = (struct verdict){0};
    uint64_t calls = sizes_count(&counts->calls);
    verdict->bypasses_libc = counts->calls_past_libc * 2 > calls;
    if (verdict->bypasses_libc) {
        CONCLUDE(verdict, "bypasses_libc", "It bypasses libc, so the shim cannot help: it %s.",
                 how_it_bypasses(obstacle));
    } else if (calls < FEWEST_CALLS) {
        CONCLUDE(verdict, "too_few_calls",
                 "It made too few TCP send calls to judge: trace it under load (writes through "
                 "io_uring are not seen, here or by the shim).");
    } else {
        predict_all(verdict->predictions, counts);
        verdict->has_predictions = true;
        judge(verdict, counts);
    }
}
