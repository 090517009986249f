/*
 * The settings in force: a checked copy of what the environment said at start, or of what the
 * command has since written into the control block.
 */
#ifndef WRITEFOLD_CONFIG_H
#define WRITEFOLD_CONFIG_H

#include "common/control.h"
#include "common/numbers.h"

#include <stdatomic.h>

struct config {
    _Atomic uint32_t generation; /* of the last request that was looked at */
    _Atomic uint32_t epoch;      /* changes with the settings, and is never 0 */
    _Atomic uint64_t number[SETTING_NUMBERS];
};

extern struct control_block writefold_control;
extern struct config config;

static inline uint64_t config_get(enum setting which)
{
    return PEEK(config.number[which]);
}

static inline enum mode config_mode(void)
{
    return (enum mode)config_get(SETTING_MODE);
}

static inline bool config_is_stale(void)
{
    return __atomic_load_n(&writefold_control.generation, __ATOMIC_RELAXED) !=
           PEEK(config.generation);
}

void config_start(char *const *environment);
/* Looks at the command's request; true if this call put it in force. */
bool config_adopt_request(void);
bool config_admits_ports(int fd);
/* "" for none. */
const char *config_report_path(void);
void config_reset_in_child(void);

#endif
