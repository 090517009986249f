#include "common/control.h"
#include "common/numbers.h"

uint64_t control_checksum(const void *settings, size_t size)
{
    return hash_of(settings, size);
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
