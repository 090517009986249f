#include "common/control.h"

/* 64-bit FNV-1a. */
static uint64_t checksum(const struct settings *settings)
{
    const unsigned char *bytes = (const unsigned char *)settings;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < sizeof *settings; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

void control_request_seal(struct control_request *request)
{
    request->checksum = checksum(&request->settings);
}

bool control_request_valid(const struct control_request *request)
{
    return request->checksum == checksum(&request->settings) && settings_valid(&request->settings);
}
