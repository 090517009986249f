#include "common/control.h"
#include "common/numbers.h"

/*
 * In a process's own memory, this reads the sanitizers' red zones and other threads' variables.
 * So it is not instrumented, and it avoids memcmp(), which the sanitizers intercept.
 */
__attribute__((no_sanitize("address", "thread"))) const void *
control_search(const void *bytes, size_t size, uint64_t address)
{
    struct control_header wanted = {.magic = CONTROL_MAGIC};
    const size_t compared = offsetof(struct control_header, version);
    for (size_t at = -address % CONTROL_ALIGNMENT; at + sizeof wanted <= size;
         at += CONTROL_ALIGNMENT) {
        const char *candidate = (const char *)bytes + at;
        wanted.address = address + at;
        size_t same = 0;
        while (same < compared && candidate[same] == ((const char *)&wanted)[same])
            same++;
        if (same == compared)
            return candidate;
    }
    return NULL;
}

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
