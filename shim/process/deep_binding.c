#include "process/deep_binding.h"

#include "common/numbers.h"
#include "sys/kernel.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#ifdef __GLIBC__

#if defined(__x86_64__)
#define CALL_SLOT R_X86_64_JUMP_SLOT
#else
#define CALL_SLOT R_AARCH64_JUMP_SLOT
#endif
#define MOST_OBJECTS 128 /* in one dlopen */

/* The bounds of the shim's own code, from the linker. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

struct object {
    uintptr_t base;
    const char *name;
    const Elf64_Phdr *segments;
    size_t count;
};

/* One dlopen, with the last objects in the loader's list. */
struct load {
    void *library;
    void *shim;
    void *libc;
    struct load_counts before;
    struct lookups lookups;
    size_t wanted;
    size_t seen;
    struct object objects[MOST_OBJECTS];
};

static int read_counts(struct dl_phdr_info *info, size_t size, void *counts)
{
    (void)size;
    *(struct load_counts *)counts = (struct load_counts){info->dlpi_adds, info->dlpi_subs};
    return 1;
}

struct load_counts deep_binding_count_loads(void)
{
    struct load_counts counts = {0};
    dl_iterate_phdr(read_counts, &counts);
    return counts;
}

static int gather(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct load *load = argument;
    /* If any has gone meanwhile, the count does not tell which are new. */
    load->wanted =
        info->dlpi_subs == load->before.unloads ? info->dlpi_adds - load->before.loads : SIZE_MAX;
    if (!load->wanted || load->wanted > MOST_OBJECTS)
        return 1;
    load->objects[load->seen++ % load->wanted] =
        (struct object){info->dlpi_addr, info->dlpi_name, info->dlpi_phdr, info->dlpi_phnum};
    return 0;
}

static const Elf64_Phdr *segment_at(const struct object *object, uint32_t type, uintptr_t address)
{
    for (const Elf64_Phdr *at = object->segments; at < object->segments + object->count; at++) {
        if (at->p_type == type && (!address || address - object->base - at->p_vaddr < at->p_memsz))
            return at;
    }
    return NULL;
}

/* The value of an entry of the dynamic section, or 0. */
static uintptr_t entry(const struct object *object, Elf64_Sxword tag)
{
    const Elf64_Phdr *segment = segment_at(object, PT_DYNAMIC, 0);
    for (const Elf64_Dyn *at = segment ? (void *)(object->base + segment->p_vaddr) : NULL;
         at && at->d_tag != DT_NULL; at++) {
        if (at->d_tag == tag)
            return at->d_un.d_val;
    }
    return 0;
}

/* The loader has added the base to some of these addresses. */
static const char *table(const struct object *object, Elf64_Sxword tag)
{
    uintptr_t address = entry(object, tag);
    return (const char *)(address && address < object->base ? object->base + address : address);
}

/* The version that the object asks of its symbol with this index, or NULL. */
static const char *version_of(const struct object *object, size_t symbol)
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

static void *if_in_shim(void *address)
{
    return (char *)address > __ehdr_start && (char *)address < __etext ? address : NULL;
}

static bool starts_with_any(const char *name, const char *const *starts)
{
    while (*starts && strncmp(name, *starts, strlen(*starts)) != 0)
        starts++;
    return *starts;
}

bool deep_binding_must_hook(const char *name)
{
    static const char *const starts[] = {"write",    "pwritev", "send",  "splice", "dup", "close",
                                         "shutdown", "syscall", "dlsym", "dlvsym", NULL};
    return starts_with_any(name, starts) && dlsym(RTLD_NEXT, name);
}

static bool is_of_libc(const struct load *load, const char *name, void *function)
{
    static const char *const older_parts[] = {"/libpthread", "/librt", "/libdl", NULL};
    Dl_info found;
    if (!function || function == dlsym(load->libc, name))
        return function;
    const char *file = dladdr(function, &found) ? strrchr(found.dli_fname, '/') : NULL;
    return file && starts_with_any(file, older_parts);
}

static void *hook_for(const struct load *load, const char *name, const char *version)
{
    if (strcmp(name, "dlsym") == 0 || strcmp(name, "dlvsym") == 0)
        return strcmp(name, "dlsym") ? load->lookups.dlvsym : load->lookups.dlsym;
    void *hook = version ? if_in_shim(dlvsym(load->shim, name, version)) : NULL;
    return hook ? hook : if_in_shim(dlsym(load->shim, name));
}

static bool store(const struct object *object, uintptr_t slot, void *hook)
{
    const Elf64_Phdr *segment = segment_at(object, PT_LOAD, slot);
    const Elf64_Phdr *sealed = segment_at(object, PT_GNU_RELRO, 0);
    uintptr_t size = getauxval(AT_PAGESZ);
    uintptr_t page = slot & -size;
    /* The loader seals whole pages, and leaves a last part of one writable. */
    bool is_sealed = sealed && page >= ((object->base + sealed->p_vaddr) & -size) &&
                     page + size <= object->base + sealed->p_vaddr + sealed->p_memsz;
    if (!segment || !(segment->p_flags & PF_W) || slot % sizeof hook ||
        (is_sealed && KERNEL(SYS_mprotect, page, size, PROT_READ | PROT_WRITE)))
        return false;
    __atomic_store_n((void **)slot, hook, __ATOMIC_RELAXED);
    return !is_sealed || !KERNEL(SYS_mprotect, page, size, PROT_READ);
}

static bool rebind(const struct load *load, const struct object *object, Elf64_Sxword list,
                   Elf64_Sxword size)
{
    const Elf64_Rela *relocations = (const void *)table(object, list);
    const Elf64_Sym *symbols = (const void *)table(object, DT_SYMTAB);
    const char *names = table(object, DT_STRTAB);
    size_t count = relocations ? entry(object, size) / sizeof *relocations : 0;
    for (const Elf64_Rela *at = relocations; count--; at++) {
        size_t symbol = ELF64_R_SYM(at->r_info);
        if (!symbol || symbols[symbol].st_shndx != SHN_UNDEF)
            continue;
        const char *name = names + symbols[symbol].st_name;
        void *hook = hook_for(load, name, version_of(object, symbol));
        void *theirs = hook ? dlsym(load->library, name) : NULL;
        /* A module that is not linked with the old libdl takes dlsym from the program's. */
        if (hook && !theirs)
            theirs = dlsym(RTLD_DEFAULT, name);
        if (!is_of_libc(load, name, theirs))
            continue;
        uintptr_t slot = object->base + at->r_offset;
        bool is_call = ELF64_R_TYPE(at->r_info) == CALL_SLOT;
        /* Any other slot is a pointer, which a constructor may have copied or changed. */
        if (!is_call && deep_binding_must_hook(name))
            return false;
        if ((is_call || !memcmp((void *)slot, &theirs, sizeof theirs)) &&
            !store(object, slot, hook))
            return false;
    }
    return true;
}

static void *pin(const char *name)
{
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
}

bool deep_binding_undo(void *library, struct load_counts before, struct lookups lookups)
{
    static const char anchor;
    Dl_info self;
    struct load load = {
        .library = library, .libc = pin("libc.so.6"), .before = before, .lookups = lookups};
    load.shim = dladdr(&anchor, &self) ? pin(self.dli_fname) : NULL;
    dl_iterate_phdr(gather, &load);
    bool is_done = load.shim && load.libc && load.wanted <= smaller(MOST_OBJECTS, load.seen);
    for (const struct object *object = load.objects; is_done && object < load.objects + load.wanted;
         object++) {
        /* Another thread may still be loading it, or be about to unload it. */
        void *pinned = pin(object->name);
        is_done = pinned && rebind(&load, object, DT_RELA, DT_RELASZ) &&
                  rebind(&load, object, DT_JMPREL, DT_PLTRELSZ);
        if (pinned)
            dlclose(pinned);
    }
    /* The program's own dlerror() must not find our failures. */
    (void)dlerror();
    return is_done;
}

#endif
