/*
 * A copy from the program's memory that can fail, as the kernel's does. The buffer may be unmapped,
 * or be a mapping of a file that was truncated, and the program then expects EFAULT.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

/* False after a fault, provided that its signal's handler calls copy_recover(). */
__attribute__((visibility("hidden"))) bool copy_from_program(void *to, const void *from,
                                                             size_t size);
/* If that copy is what has faulted, makes it return false once the handler returns. */
bool copy_recover(ucontext_t *interrupted);
