#include "shim.h"

#include "../faults/faults.h"
#include "scenario.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

static struct control_block *control;
static __typeof__(faults_plan) *set_plan;
static __typeof__(faults_injected) *count_faults;

/* The search crosses the red zones between the library's variables. */
__attribute__((no_sanitize("address", "thread"))) static void search(uintptr_t start, size_t size)
{
    uintptr_t at = (start + CONTROL_ALIGNMENT - 1) / CONTROL_ALIGNMENT * CONTROL_ALIGNMENT;
    for (; at + sizeof *control <= start + size; at += CONTROL_ALIGNMENT) {
        struct control_block *block = (struct control_block *)at;
        if (block->header.address == at && strcmp(block->header.magic, CONTROL_MAGIC) == 0)
            control = block;
    }
}

static int search_library(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (int i = 0; i < library->dlpi_phnum && strstr(library->dlpi_name, "libwritefold"); i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            search(library->dlpi_addr + segment->p_vaddr, segment->p_filesz);
    }
    return 0;
}

void shim_find(void)
{
    dl_iterate_phdr(search_library, NULL);
    set_plan = dlsym(RTLD_DEFAULT, "faults_plan");
    count_faults = dlsym(RTLD_DEFAULT, "faults_injected");
}

bool shim_is_loaded(void)
{
    return control;
}

uint64_t shim_setting(enum setting which)
{
    return control->request.settings.number[which];
}

bool shim_is_in(enum mode mode)
{
    return control && shim_setting(SETTING_MODE) == mode;
}

struct counters shim_counters(void)
{
    struct counters sum = {0};
    for (int shard = 0; control && shard < COUNTER_SHARDS; shard++)
        counters_add(&sum, (const struct counters *)control->counters_address + shard);
    return sum;
}

void shim_set(enum setting which, const char *value)
{
    CHECK(settings_parse(&control->request.settings, which, value));
    control_request_seal(&control->request);
    __atomic_fetch_add(&control->generation, 1, __ATOMIC_RELEASE);
}

void expect_demotion(enum demotion reason)
{
    if (control)
        CHECK_THAT(shim_counters().demotions[reason], >, 0);
}

bool shim_has_faults(void)
{
    return set_plan;
}

void inject(const char *plan)
{
    CHECK(set_plan);
    set_plan(plan);
}

long injected(void)
{
    return count_faults();
}
