#include "common/control.h"

#include "common/numbers.h"

void control_request_seal(struct control_request *request)
{
    request->checksum = hash_of(&request->settings, sizeof request->settings);
}

bool control_request_valid(const struct control_request *request)
{
    return request->checksum == hash_of(&request->settings, sizeof request->settings) &&
           settings_valid(&request->settings);
}
