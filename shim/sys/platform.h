/* The shim makes raw system calls and has a few hooks in assembly. */

#if !defined(__linux__) || !defined(__LP64__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "writefold supports only 64-bit Linux on x86-64 and aarch64"
#endif

/* Link-time optimisation does not see calls from assembly. */
#define FOR_ASSEMBLY __attribute__((used))
