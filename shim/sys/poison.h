/* Tells AddressSanitizer, in a build that has it, which of the shim's own memory is in use. */
#pragma once

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CHECKED_BY_ASAN
#endif
#endif
#if defined(CHECKED_BY_ASAN) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif
