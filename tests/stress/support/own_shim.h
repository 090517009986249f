/* The counters and settings of the shim in this very process, read without a system call. */
#ifndef STRESS_OWN_SHIM_H
#define STRESS_OWN_SHIM_H

#include "common/control.h"

/* NULL if the shim is not loaded. */
struct control_block *own_control_block(void);
/* All zero if the shim is not loaded. */
struct counters own_counters(void);
/* As NAME=NUMBER figures. */
void counters_print(const struct counters *counters);

#endif
