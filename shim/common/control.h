/*
 * The control block: how `writefold` reads and switches a running process.
 *
 * It lies in the library's own writable data, at a multiple of CONTROL_ALIGNMENT, and is found
 * through /proc/PID/maps by its magic and its own address. So it needs no file, descriptor, port
 * or signal, and the kernel opens it only to those who could debug the process.
 *
 * To change settings, write `request`, then a new `generation`. The shim compares the generation
 * before it holds a write, and adopts the request only if control_request_valid() agrees.
 */
#pragma once

#include "common/counters.h"
#include "common/settings.h"

#define CONTROL_MAGIC "writefold-ctl\x01\xfe"
#define CONTROL_VERSION 4
#define CONTROL_ALIGNMENT 64

/* The same in every version, so that any command can name a mismatch. */
struct control_header {
    char magic[16];
    uint64_t address; /* of the block; 0 until the shim has started */
    uint32_t version;
    uint32_t size;
    char release[16];
};

struct control_request {
    struct settings settings;
    uint64_t checksum; /* shows a request that is half written */
};

struct control_block {
    _Alignas(CONTROL_ALIGNMENT) struct control_header header;
    uint64_t counters_address; /* of struct counters[COUNTER_SHARDS] */
    uint32_t generation;       /* written by the command */
    uint32_t retired;    /* 0, or 1 + the enum demotion that made all writes direct for good */
    int32_t counted_pid; /* whose counters they are: a new child still shows its parent's */
    struct control_request request;
    /* For each kind of demotion, the address of a text that names its latest cause; or 0. */
    uint64_t causes[DEMOTION_COUNT];
};

void control_request_seal(struct control_request *request);
bool control_request_valid(const struct control_request *request);
