/*
 * Converts between this command's structures and the control block and counters of any version
 * of the library up to its own. Pure.
 *
 * Versions differ in how long the lists of numeric settings and of counters are, because a new
 * version only appends to them, and in how fine the hold times are. No count or offset is ever
 * taken from the other process.
 */
#ifndef WRITEFOLD_CLI_LAYOUT_H
#define WRITEFOLD_CLI_LAYOUT_H

#include "common/control.h"

struct layout;

/* NULL for a version that this command does not know, or a size that is not that version's. */
const struct layout *layout_find(const struct control_header *header);

/* None of these is larger than the current version's structure. */
size_t layout_request_size(const struct layout *layout);
size_t layout_shard_size(const struct layout *layout);

bool layout_has_demotion(const struct layout *layout, uint32_t demotion);

/* Gives each setting that the version lacks the value that describes how the version behaves. */
void layout_fix_settings(const struct layout *layout, struct settings *settings);
/* The first setting that the version lacks and that has another value, or SETTING_COUNT. */
enum setting layout_unsupported_setting(const struct layout *layout,
                                        const struct settings *settings);

/* False if the checksum or a value is wrong. */
bool layout_decode_request(const struct layout *layout, const void *request,
                           struct settings *settings);
/* They follow the request. */
void layout_decode_causes(const struct layout *layout, const void *request,
                          uint64_t causes[DEMOTION_COUNT]);
void layout_encode_request(const struct layout *layout, const struct settings *settings,
                           void *request);
/* A counter that the version lacks is 0. */
void layout_decode_shard(const struct layout *layout, const void *shard, struct counters *counters);

#endif
