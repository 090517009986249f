/*
 * A library that is loaded with RTLD_DEEPBIND finds libc's functions before the hooks. So the shim
 * points its imports at the hooks afterwards, as the loader would have without that flag.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How many objects have ever been loaded. */
uint64_t deep_binding_count_loads(void);
/* For what has been loaded since that count. False if some import could not be changed. */
bool deep_binding_undo(void *library, uint64_t loads_before);
