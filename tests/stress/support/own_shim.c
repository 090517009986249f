#include "own_shim.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>

/* The search reads between other variables, which a sanitizer would take for a fault. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

static struct control_block *found;

UNCHECKED static bool is_control_block(uintptr_t address)
{
    const struct control_header *header = (const struct control_header *)address;
    for (size_t i = 0; i < sizeof CONTROL_MAGIC; i++) {
        if (header->magic[i] != CONTROL_MAGIC[i])
            return false;
    }
    return header->address == address && header->version == CONTROL_VERSION;
}

static int search_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        for (uintptr_t address = start + -start % CONTROL_ALIGNMENT;
             address + sizeof(struct control_block) <= start + segment->p_memsz;
             address += CONTROL_ALIGNMENT) {
            if (is_control_block(address)) {
                found = (struct control_block *)address;
                return 1;
            }
        }
    }
    return 0;
}

/* A preloaded library starts before the program does. */
__attribute__((constructor)) static void find_control_block(void)
{
    dl_iterate_phdr(search_object, NULL);
}

struct control_block *own_control_block(void)
{
    return found;
}

struct counters own_counters(void)
{
    struct counters sum = {0};
    const struct control_block *block = own_control_block();
    for (size_t shard = 0; block && shard < COUNTER_SHARDS; shard++)
        counters_add(&sum, (const struct counters *)(uintptr_t)block->counters_address + shard);
    return sum;
}

static void print_group(const char *prefix, const struct counter_info *table,
                        const uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%s%s=%" PRIu64 "%c", prefix, table[i].name, values[i], i + 1 < count ? ' ' : '\n');
}

void counters_print(const struct counters *counters)
{
    print_group("", total_table, counters->totals, TOTAL_COUNT);
    print_group("flushes_", trigger_table, counters->flushes, TRIGGER_COUNT);
    print_group("dropped_", drop_table, counters->dropped_bytes, DROP_COUNT);
}
