#include "own_shim.h"

#include "check.h"
#include "cli/target/search.h"

#include <link.h>

static struct control_block *control;
static struct settings requested;

static int search_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        /* The block is initialised data, so it lies in the part that comes from the file. */
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        const struct control_header *header =
            control_search((const void *)start, segment->p_filesz, start);
        if (header && header->version == CONTROL_VERSION) {
            control = (struct control_block *)header;
            return 1;
        }
    }
    return 0;
}

/* A preloaded or linked library starts before the program does. */
__attribute__((constructor)) static void find_control_block(void)
{
    dl_iterate_phdr(search_object, NULL);
    if (control)
        CHECK(control_get_settings(control, &requested));
}

bool shim_is_loaded(void)
{
    return control;
}

bool shim_is_in(enum mode mode)
{
    return control && shim_setting(SETTING_MODE) == mode;
}

struct counters shim_counters(void)
{
    struct counters sum = {0};
    for (size_t shard = 0; control && shard < COUNTER_SHARDS; shard++)
        counters_add(&sum, (const struct counters *)(uintptr_t)control->counters_address + shard);
    return sum;
}

void expect_demotion(enum demotion reason)
{
    if (control)
        CHECK_THAT(shim_counters().demotions[reason], >, 0);
}

uint64_t shim_setting(enum setting which)
{
    CHECK(control);
    return control_number(control, which);
}

void shim_set(enum setting which, const char *value)
{
    CHECK(settings_parse(shim_requested_settings(), which, value));
    shim_publish_settings();
}

struct settings *shim_requested_settings(void)
{
    CHECK(control);
    return &requested;
}

void shim_publish_settings(void)
{
    control_put_settings(control, &requested);
    /* The shim must see the whole request once it sees the new generation. */
    __atomic_fetch_add(&control->generation, 1, __ATOMIC_RELEASE);
}
