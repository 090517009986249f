#include "ebpf/report/trace_text.h"

#include "cli/support/statistics.h"
#include "ebpf/report/chart.h"

#include <inttypes.h>
#include <math.h>

#define AS_NAME(id, name) name,
#define AS_HELP(id, name, help) help,

struct heading heading_of(const struct process *process, double seconds)
{
    struct heading heading;
    char name[TERMINAL_SAFE_SIZE(PROCESS_NAME_MAX)];
    snprintf(heading.text, sizeof heading.text, "%s (PID %d), %.1f s",
             terminal_safe(name, sizeof name, process->name), process->pid, seconds);
    return heading;
}

void print_figure(FILE *out, int width, const struct figure_info *info, double value)
{
    if (isfinite(value))
        fprintf(out, "%*.*f", width, info->decimals, value * info->scale);
    else
        fprintf(out, "%*s", width, "-");
}

void print_holds(FILE *out, const struct counters *counters)
{
    if (!hold_count(counters)) {
        fputs("\nhold time: nothing was held\n", out);
        return;
    }
    fprintf(out, "\nhold time: mean %.3f ms", 1e3 * hold_mean(counters));
    for (const struct percentile *at = hold_percentiles; at < hold_percentiles + HOLD_PERCENTILES;
         at++)
        fprintf(out, ", %s %.3f ms", at->name, 1e3 * hold_percentile(counters, at->fraction));
    fputs("\nflushes:  ", out);
    for (enum trigger trigger = 0; trigger < TRIGGER_COUNT; trigger++) {
        if (counters->flushes[trigger])
            fprintf(out, " %s=%" PRIu64, trigger_table[trigger].name, counters->flushes[trigger]);
    }
    fputc('\n', out);
}

void print_losses(FILE *out, const struct trace_counts *counts)
{
    static const char *const helps[] = {LOSSES(AS_HELP)};
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        if (counts->lost[loss])
            fprintf(out, "\nNot counted: %" PRIu64 " %s.\n", counts->lost[loss], helps[loss]);
    }
}

static struct panel panel_of(const struct report *report, const char *title)
{
    const struct trace_counts *counts = &report->sample->counts;
    double seconds = sample_seconds(report->sample);
    struct panel panel = {.title = title};
    if (report->has_writes)
        panel.series[panel.count++] = (struct series){"writes", &counts->writes, seconds};
    panel.series[panel.count++] = (struct series){"send calls", &counts->calls, seconds};
    panel.series[panel.count++] = (struct series){"packets", &counts->packets, seconds};
    return panel;
}

static void print_figures(FILE *out, const struct report *report)
{
    const struct sample *sample = report->sample;
    fputc('\n', out);
    if (report->has_writes) {
        const struct sizes *writes = &sample->counts.writes;
        fprintf(out, "%-24s%12.0f\n%-24s", "writes/s",
                (double)sizes_count(writes) / sample_seconds(sample), "% of writes under 64 B");
        print_figure(out, 12, &figure_table[FIGURE_SMALL_CALLS], sizes_small_share(writes));
        fputc('\n', out);
    }
    for (enum figure which = 0; which < FIGURE_COUNT; which++) {
        fprintf(out, "%-24s", figure_table[which].label);
        print_figure(out, 12, &figure_table[which], sample_figure(sample, which));
        fputc('\n', out);
    }
}

static void print_kinds(FILE *out, const struct trace_counts *counts)
{
    static const char *const names[] = {CALL_KINDS(AS_NAME)};
    fprintf(out, "\n%-12s%12s%16s\n", "kind", "calls", "bytes");
    for (enum call_kind kind = 0; kind < CALL_KIND_COUNT; kind++) {
        const struct volume *volume = &counts->kinds[kind];
        if (volume->count)
            fprintf(out, "%-12s%12" PRIu64 "%16" PRIu64 "\n", names[kind], volume->count,
                    volume->bytes);
    }
    if (counts->failed_calls)
        fprintf(out, "%-12s%12" PRIu64 "\n", "(failed)", counts->failed_calls);
}

static void print_ports(FILE *out, const struct sample *sample)
{
    unsigned slots[BUSIEST_PORTS];
    size_t count = sample_busiest_ports(sample, slots);
    fprintf(out, "\n%-12s%12s%16s%12s\n", "port", "calls", "bytes", "packets");
    for (size_t i = 0; i < count; i++) {
        uint32_t port = sample->ports[slots[i]];
        const struct port_counts *counts = &sample->counts.ports[slots[i]];
        if (port)
            fprintf(out, "%-7s%-5u", port & PORT_REMOTE ? "remote" : "local", (uint16_t)port);
        else
            fprintf(out, "%-12s", "others");
        fprintf(out, "%12" PRIu64 "%16" PRIu64 "%12" PRIu64 "\n", counts->calls, counts->bytes,
                counts->packets);
    }
}

static void print_verdict(FILE *out, const struct verdict *verdict)
{
    if (verdict->has_predictions)
        fprintf(out, "\n%-42s%13s%15s\n", "prediction", "writes merged", "writes a send");
    for (size_t i = 0; verdict->has_predictions && i < PREDICTIONS; i++) {
        const struct prediction *prediction = &verdict->predictions[i];
        fprintf(out, "%-42s%12.0f%%%15.1f\n", prediction->settings, 100 * prediction->merged_share,
                prediction->writes_per_send);
    }
    fprintf(out, "\n%s\n", verdict->sentence);
}

void report_print(FILE *out, const struct report *report)
{
    const struct sample *sample = report->sample;
    fprintf(out, "%s, %s the shim\n", heading_of(report->process, sample_seconds(sample)).text,
            report->verdict ? "without" : "with");
    struct panel panel = panel_of(report, "  bytes");
    print_panel(out, &panel);
    print_figures(out, report);
    if (sizes_count(&sample->counts.calls) || sample->counts.failed_calls) {
        print_kinds(out, &sample->counts);
        print_ports(out, sample);
    }
    if (report->has_writes) {
        struct counters flushes = sample_flushes(sample);
        print_holds(out, &flushes);
    }
    print_losses(out, &sample->counts);
    if (report->verdict)
        print_verdict(out, report->verdict);
}

void report_draw(FILE *out, const struct report *report)
{
    struct panel panel = panel_of(report, "Each second");
    draw_chart(out, heading_of(report->process, sample_seconds(report->sample)).text, &panel, 1);
}
