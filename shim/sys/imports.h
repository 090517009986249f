/* The symbols that a loaded object takes from others, as its dynamic section lists them. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct import {
    const char *name;
    const char *version; /* or NULL */
    uintptr_t slot;      /* where the loader puts its address */
    bool is_call;        /* the slot is in the PLT, so the object cannot have copied the address */
};

typedef bool import_visitor(const struct import *import, void *context);

/* Visits each relocation against such a symbol. False as soon as `visit` is. */
bool imports_visit(const struct dl_phdr_info *object, import_visitor *visit, void *context);
/* Its segment of that type which holds `address`, or the first for address 0; or NULL. */
const Elf64_Phdr *imports_segment(const struct dl_phdr_info *object, uint32_t type,
                                  uintptr_t address);
