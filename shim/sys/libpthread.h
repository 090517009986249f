/* Calls a function that glibc 2.28 has in libpthread alone: see libc_parts.h. */
#pragma once

#include "sys/real.h"

#include <pthread.h>

#define LIBPTHREAD(function)                               \
    __extension__({                                        \
        REAL_SYMBOL(import, #function, .is_import = true); \
        (__typeof__(&(function)))real_address(&import);    \
    })
