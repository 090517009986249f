#include "ebpf/report/comparison.h"

#include "ebpf/report/chart.h"
#include "ebpf/report/trace_json.h"
#include "ebpf/report/trace_text.h"

#include <math.h>

enum {
    PANELS = 2
};

static void make_panels(struct panel panels[PANELS], const struct comparison *comparison,
                        const char *calls_title, const char *packets_title)
{
    const struct sample *off = &comparison->off.total, *on = &comparison->on.total;
    panels[0] = (struct panel){calls_title,
                               {{"off", &off->counts.calls, sample_seconds(off)},
                                {"on", &on->counts.calls, sample_seconds(on)}},
                               2};
    panels[1] = panels[0];
    panels[1].title = packets_title;
    panels[1].series[0].sizes = &off->counts.packets;
    panels[1].series[1].sizes = &on->counts.packets;
}

static struct heading heading_of_both(const struct comparison *comparison)
{
    return heading_of(&comparison->process, sample_seconds(&comparison->off.total) +
                                                sample_seconds(&comparison->on.total));
}

static double write_rate(const struct side *side)
{
    return (double)side->shim.totals[TOTAL_WRITES] / sample_seconds(&side->total);
}

static void print_change(FILE *out, double off, double on)
{
    char change[32] = "-";
    if (off > 0 && on > 0)
        snprintf(change, sizeof change, "%c%.2f", on < off ? '/' : 'x',
                 on < off ? off / on : on / off);
    fprintf(out, "%9s", change);
}

/* Half the range of the phases, as a share of the figure. */
static void print_spread(FILE *out, const struct side *side, enum figure which)
{
    double spread =
        (side->most[which] - side->least[which]) / 2 / sample_figure(&side->total, which);
    if (side->phases > 1 && isfinite(spread))
        fprintf(out, "%10.0f%%", 100 * spread);
    else
        fprintf(out, "%11s", "-");
}

static void print_table(FILE *out, const struct side *off, const struct side *on)
{
    fprintf(out, "\n%-24s%11s%11s%9s%11s%11s\n", "", "off", "on", "change", "spread off",
            "spread on");
    fprintf(out, "%-24s%11.0f%11.0f", "writes/s", write_rate(off), write_rate(on));
    print_change(out, write_rate(off), write_rate(on));
    fputc('\n', out);
    for (enum figure which = 0; which < FIGURE_COUNT; which++) {
        if (off->total.is_coarse && figure_table[which].needs_ebpf)
            continue;
        double before = sample_figure(&off->total, which), after = sample_figure(&on->total, which);
        fprintf(out, "%-24s", figure_table[which].label);
        print_figure(out, 11, which, before);
        print_figure(out, 11, which, after);
        print_change(out, before, after);
        print_spread(out, off, which);
        print_spread(out, on, which);
        fputc('\n', out);
    }
}

static void print_text(FILE *out, const struct comparison *comparison)
{
    const struct side *off = &comparison->off, *on = &comparison->on;
    fprintf(out, "%s, in %u phases off and %u on, by %s\n", heading_of_both(comparison).text,
            off->phases, on->phases, comparison->why_no_ebpf ? "the shim's counters" : "eBPF");
    struct panel panels[PANELS];
    make_panels(panels, comparison, "send calls, bytes", "packets, bytes");
    for (size_t i = 0; i < PANELS && !comparison->why_no_ebpf; i++)
        print_panel(out, &panels[i]);
    print_table(out, off, on);
    print_holds(out, &on->shim);

    struct trace_counts both = off->total.counts;
    counts_add(&both, &on->total.counts);
    print_losses(out, &both);
    if (!sizes_count(&both.calls))
        fputs("\nIt sent nothing on TCP sockets: compare it under load.\n", out);
}

static void add_side(struct json *json, const char *key, const struct side *side,
                     const struct process *process)
{
    json_begin_object(json, key);
    report_add_json(json, &(struct report){.process = process, .sample = &side->total});
    json_number(json, "writes_per_second", write_rate(side));
    add_holds_json(json, &side->shim);
    json_count(json, "phases", side->phases);
    json_begin_object(json, "spread");
    for (enum figure which = 0; which < FIGURE_COUNT; which++) {
        json_begin_object(json, figure_table[which].key);
        json_number(json, "min", side->least[which]);
        json_number(json, "max", side->most[which]);
        json_end_object(json);
    }
    json_end_object(json);
    json_end_object(json);
}

void comparison_report(const struct comparison *comparison, const struct output *output)
{
    if (output->json) {
        struct json json = {.out = output->report};
        json_begin_object(&json, NULL);
        json_string(&json, "source", comparison->why_no_ebpf ? "counters" : "ebpf");
        add_side(&json, "off", &comparison->off, &comparison->process);
        add_side(&json, "on", &comparison->on, &comparison->process);
        json_end_object(&json);
    } else {
        print_text(output->report, comparison);
    }
    if (output->chart) {
        struct panel panels[PANELS];
        make_panels(panels, comparison, "Send calls a second", "Packets a second");
        char title[sizeof(struct heading) + 32];
        snprintf(title, sizeof title, "%s: the shim off and on", heading_of_both(comparison).text);
        draw_chart(output->chart, title, panels, PANELS);
    }
}
