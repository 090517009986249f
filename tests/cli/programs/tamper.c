/*
 * tamper PID DAMAGE [SEED]: damages the control block of a test's own process, as a stray pointer
 * or another version of writefold would.
 */
#include "cli/target/channel.h"
#include "common/numbers.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void fill_at_random(void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)random();
}

/* Each of these requests also switches off, so that a shim that adopted one would show it. */
static bool damage_request(struct control_block *block, struct settings *settings,
                           const char *damage)
{
    if (strcmp(damage, "mode") == 0)
        settings->number[SETTING_MODE] = MODE_CORK + 1;
    else if (strcmp(damage, "writers") == 0)
        settings->number[SETTING_WRITERS] = UINT64_MAX;
    else if (strcmp(damage, "ports") == 0)
        settings->ports.count = PORT_RANGES_MAX + 1;
    else if (strcmp(damage, "report") == 0)
        memset(settings->report, 'x', sizeof settings->report);
    else if (strcmp(damage, "noise") == 0)
        fill_at_random(settings, sizeof *settings);
    else if (strcmp(damage, "checksum") != 0 && strcmp(damage, "added-checksum") != 0)
        return false;
    settings->number[SETTING_ENABLED] = 0;
    control_put_settings(block, settings);
    block->request.checksum += strcmp(damage, "checksum") == 0;
    block->added.checksum += strcmp(damage, "added-checksum") == 0;
    return true;
}

static void damage_block(struct control_block *block, struct settings *settings, const char *damage)
{
    if (strcmp(damage, "version") == 0) {
        block->header.version++;
        memcpy(block->header.release, "9.9\033[2J-no-end-..", sizeof block->header.release);
    } else if (strcmp(damage, "old-version") == 0) {
        block->header.version--;
    } else if (strcmp(damage, "size") == 0) {
        block->header.size = CONTROL_BASE_SIZE - CONTROL_ALIGNMENT;
    } else if (strcmp(damage, "added-count") == 0) {
        block->header.size = CONTROL_BASE_SIZE;
    } else if (strcmp(damage, "kernel-only") == 0) {
        block->kernel_only = DEMOTION_COUNT + 1;
    } else if (strcmp(damage, "address") == 0) {
        block->header.address += CONTROL_ALIGNMENT;
    } else if (strcmp(damage, "retired") == 0) {
        block->retired = DEMOTION_COUNT + 1;
    } else if (strcmp(damage, "counters-address") == 0) {
        block->counters_address = 8;
    } else if (damage_request(block, settings, damage)) {
        block->generation++;
    } else {
        errx(EXIT_FAILURE, "no such damage: %s", damage);
    }
}

static void overwrite(const struct channel *channel, const void *bytes, size_t size,
                      uint64_t address)
{
    if (pwrite(channel->memory, bytes, size, (off_t)address) != (ssize_t)size)
        err(EXIT_FAILURE, "pwrite");
}

int main(int argc, char **argv)
{
    struct process process;
    struct channel channel;
    if (argc < 3 || !process_read((pid_t)strtol(argv[1], NULL, 10), &process) ||
        channel_open(&channel, &process, true) != CHANNEL_OK ||
        channel_read(&channel) != CHANNEL_OK)
        errx(EXIT_FAILURE, "usage: tamper PID DAMAGE [SEED], with the PID of a sound shim");
    srandom(argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 1);

    struct control_block block = channel.block;
    if (strcmp(argv[2], "counters") == 0) {
        struct counters noise;
        fill_at_random(&noise, sizeof noise);
        overwrite(&channel, &noise, sizeof noise, block.counters_address);
    } else {
        damage_block(&block, &channel.settings, argv[2]);
        overwrite(&channel, &block, smaller(channel.block.header.size, sizeof block),
                  channel.block.header.address);
    }
    return EXIT_SUCCESS;
}
