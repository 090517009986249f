/*
 * Before glibc 2.34, libpthread and librt are files of their own. The shim is not linked with them:
 * a later glibc would load them too, as empty files, and each makes every fork and exec slower.
 */
#pragma once

#include "sys/real.h"

#include <pthread.h>

/* A function that glibc 2.28 has in libpthread alone. */
#define LIBPTHREAD(function)                               \
    __extension__({                                        \
        REAL_SYMBOL(import, #function, .is_import = true); \
        (__typeof__(&(function)))real_address(&import);    \
    })

/* Loads both where glibc has them apart, for the shim's own calls and for those that it hooks. */
void libpthread_load(void);
