#include "sys/imports.h"

#include <stddef.h>

#if defined(__x86_64__)
#define CALL_SLOT R_X86_64_JUMP_SLOT
#else
#define CALL_SLOT R_AARCH64_JUMP_SLOT
#endif

const Elf64_Phdr *imports_segment(const struct dl_phdr_info *object, uint32_t type,
                                  uintptr_t address)
{
    for (const Elf64_Phdr *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        if (at->p_type == type &&
            (!address || address - object->dlpi_addr - at->p_vaddr < at->p_memsz))
            return at;
    }
    return NULL;
}

/* The value of an entry of the dynamic section, or 0. */
static uintptr_t entry(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    const Elf64_Phdr *segment = imports_segment(object, PT_DYNAMIC, 0);
    for (const Elf64_Dyn *at = segment ? (void *)(object->dlpi_addr + segment->p_vaddr) : NULL;
         at && at->d_tag != DT_NULL; at++) {
        if (at->d_tag == tag)
            return at->d_un.d_val;
    }
    return 0;
}

/* The loader has added the base to some of these addresses. */
static const char *table(const struct dl_phdr_info *object, Elf64_Sxword tag)
{
    uintptr_t address = entry(object, tag);
    uintptr_t base = object->dlpi_addr;
    return (const char *)(address && address < base ? base + address : address);
}

/* The version that the object asks of its symbol with this index, or NULL. */
static const char *version_of(const struct dl_phdr_info *object, size_t symbol)
{
    const Elf64_Versym *versions = (const void *)table(object, DT_VERSYM);
    const char *file = table(object, DT_VERNEED);
    for (uintptr_t files = versions ? entry(object, DT_VERNEEDNUM) : 0; files--;) {
        const Elf64_Verneed *need = (const void *)file;
        const char *at = file + need->vn_aux;
        for (unsigned i = 0; i < need->vn_cnt; i++) {
            const Elf64_Vernaux *version = (const void *)at;
            if (version->vna_other == (versions[symbol] & 0x7fff))
                return table(object, DT_STRTAB) + version->vna_name;
            at += version->vna_next;
        }
        file += need->vn_next;
    }
    return NULL;
}

static bool visit_list(const struct dl_phdr_info *object, Elf64_Sxword list, Elf64_Sxword size,
                       import_visitor *visit, void *context)
{
    const Elf64_Rela *relocations = (const void *)table(object, list);
    const Elf64_Sym *symbols = (const void *)table(object, DT_SYMTAB);
    const char *names = table(object, DT_STRTAB);
    size_t count = relocations ? entry(object, size) / sizeof *relocations : 0;
    for (const Elf64_Rela *at = relocations; count--; at++) {
        size_t symbol = ELF64_R_SYM(at->r_info);
        if (!symbol || symbols[symbol].st_shndx != SHN_UNDEF)
            continue;
        struct import import = {names + symbols[symbol].st_name, version_of(object, symbol),
                                object->dlpi_addr + at->r_offset,
                                ELF64_R_TYPE(at->r_info) == CALL_SLOT};
        if (!visit(&import, context))
            return false;
    }
    return true;
}

bool imports_visit(const struct dl_phdr_info *object, import_visitor *visit, void *context)
{
    return visit_list(object, DT_RELA, DT_RELASZ, visit, context) &&
           visit_list(object, DT_JMPREL, DT_PLTRELSZ, visit, context);
}
