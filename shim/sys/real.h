/* The functions that the hooks stand in front of: libc's, or those of the next preload library. */
#ifndef WRITEFOLD_REAL_H
#define WRITEFOLD_REAL_H

#include "common/numbers.h"

#include <stdatomic.h>

struct real_symbol {
    const char *name;
    void *_Atomic address;
};

/* The linker gathers them, so that real_bind_all() needs no list. */
#define REAL_SYMBOL(variable, symbol_name, early_address) \
    static struct real_symbol variable                    \
        __attribute__((section("real_symbols"), used, aligned(16))) = {symbol_name, early_address}

/* Run at start: dlsym is not safe later, in a signal handler or a vfork child. */
void real_bind_all(void);
/* A name that libc lacks gets a function that fails with ENOSYS. */
void *real_bind(struct real_symbol *symbol);

static inline void *real_address(struct real_symbol *symbol)
{
    void *address = PEEK(symbol->address);
    return LIKELY(address) ? address : real_bind(symbol);
}

/* Turns the result of a raw system call into libc's: -1 and errno. */
long libc_result(long result);

#endif
