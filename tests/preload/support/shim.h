/* A look into the preloaded shim, through the control block that `writefold stat` reads. */
#ifndef SHIM_H
#define SHIM_H

#include "common/control.h"

#define TOTAL(id) ((long)shim_counters().totals[TOTAL_##id])
#define GAUGE(id) ((long)shim_counters().gauges[GAUGE_##id])
#define FLUSHES(id) ((long)shim_counters().flushes[TRIGGER_##id])
#define DROPPED(id) ((long)shim_counters().dropped_bytes[DROP_##id])

void shim_find(void);
bool shim_is_loaded(void);
uint64_t shim_setting(enum setting which);
bool shim_is_in(enum mode mode);
struct counters shim_counters(void);
/* As `writefold set` does. */
void shim_set(enum setting which, const char *value);
/* Checks nothing without the shim. */
void expect_demotion(enum demotion reason);

/* See faults/faults.h. */
bool shim_has_faults(void);
void inject(const char *plan);
long injected(void);

#endif
