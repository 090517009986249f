/* A scenario's way to the shim that injects faults: see faults/faults.h. */
#ifndef INJECTION_H
#define INJECTION_H

#include <stdbool.h>

bool shim_has_faults(void);
void inject(const char *plan);
long injected(void);

#endif
