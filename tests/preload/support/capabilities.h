/* From linux/capability.h, which a musl toolchain may lack. */
#pragma once

#include <stdint.h>

enum {
    CAPABILITIES_VERSION = 0x20080522,
};

struct capabilities {
    uint32_t header[2];
    struct {
        uint32_t effective;
        uint32_t permitted;
        uint32_t inheritable;
    } sets[2];
};
