/* The shim makes raw system calls and has a few hooks in assembly. */
#pragma once

#if !defined(__linux__) || !defined(__LP64__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "writefold supports only 64-bit Linux on x86-64 and aarch64"
#endif

/* Link-time optimisation does not see calls from assembly. */
#define FOR_ASSEMBLY __attribute__((used))

/* The bounds of the shim's own code, from the linker. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

#define IS_IN_SHIM(address) \
    ((const char *)(address) > __ehdr_start && (const char *)(address) < __etext)
