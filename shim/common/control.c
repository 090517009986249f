#include "common/control.h"

/* 64-bit FNV-1a. */
uint64_t control_checksum(const void *settings, size_t size)
{
    const unsigned char *bytes = settings;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

void control_request_seal(struct control_request *request)
{
    request->checksum = control_checksum(&request->settings, sizeof request->settings);
}

bool control_request_valid(const struct control_request *request)
{
    return request->checksum == control_checksum(&request->settings, sizeof request->settings) &&
           settings_valid(&request->settings);
}
