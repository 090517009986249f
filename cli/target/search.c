#include "cli/target/search.h"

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
