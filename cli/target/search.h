/* Finding a control block, for the command and for the tests. */
#ifndef WRITEFOLD_SEARCH_H
#define WRITEFOLD_SEARCH_H

#include "common/control.h"

/*
 * Searches `size` bytes that lie at `address` in some process: a copy, or the memory itself.
 * Returns the first header among them that names its own address, of any version, or NULL.
 */
const void *control_search(const void *bytes, size_t size, uint64_t address);

#endif
