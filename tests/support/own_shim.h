/* The counters and settings of the shim in this very process, reached without a system call. */
#ifndef OWN_SHIM_H
#define OWN_SHIM_H

#include "common/control.h"

#define TOTAL(id) ((long)shim_counters().totals[TOTAL_##id])
#define GAUGE(id) ((long)shim_counters().gauges[GAUGE_##id])
#define FLUSHES(id) ((long)shim_counters().flushes[TRIGGER_##id])
#define DROPPED(id) ((long)shim_counters().dropped_bytes[DROP_##id])

bool shim_is_loaded(void);
bool shim_is_in(enum mode mode);
/* All zero without the shim. */
struct counters shim_counters(void);
/* Checks nothing without the shim. */
void expect_demotion(enum demotion reason);

/* The rest needs the shim. */
uint64_t shim_setting(enum setting which);
/* As `writefold set` does. */
void shim_set(enum setting which, const char *value);
/* shim_set() in steps, for several settings at once: change these, then publish them. */
struct settings *shim_requested_settings(void);
void shim_publish_settings(void);

#endif
