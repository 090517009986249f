/* Sequences that compilers produce, for the architecture that the test runs on. */
#include "common/machine_code.h"

#include "common/numbers.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct sample {
    const char *name;
    const char *bytes;
    size_t size;
    bool sends;
};

#define SAMPLE(sends, name, bytes)            \
    {                                         \
        name, bytes, sizeof(bytes) - 1, sends \
    }

static const struct sample samples[] = {
#if defined(__x86_64__)
    SAMPLE(true, "sendto", "\xb8\x2c\0\0\0\x0f\x05\xc3"),
    SAMPLE(true, "sendfile, as 64 bits", "\x48\xc7\xc0\x28\0\0\0\x48\x89\xdf\x0f\x05\xc3"),
    SAMPLE(true, "shutdown, by push and pop", "\x6a\x30\x58\x0f\x05\xc3"),
    SAMPLE(true, "splice, by push and pop", "\x68\x13\x01\0\0\x58\x0f\x05\xc3"),
    SAMPLE(true, "sendto, pushed into r15 ahead of a call",
           "\x6a\x2c\x41\x5f\xe8\0\1\0\0\x4c\x89\xf8\x0f\x05\xc3"),
    SAMPLE(true, "io_uring_enter, kept in r9", "\x41\xb9\xaa\x01\0\0\x90\x44\x89\xc8\x0f\x05\xc3"),
    SAMPLE(true, "sendmsg, through the stack",
           "\x48\xc7\x44\x24\x10\x2e\0\0\0\x48\x8b\x44\x24\x10\x0f\x05\xc3"),
    SAMPLE(true, "writev, through a wrapper",
           "\xbf\x14\0\0\0\xe8\x01\0\0\0\xc3\x48\x89\xf8\x0f\x05\xc3"),
    SAMPLE(false, "write", "\xb8\x01\0\0\0\x0f\x05\xc3"),
    SAMPLE(false, "a write of 44 bytes", "\xba\x2c\0\0\0\xb8\x01\0\0\0\x0f\x05\xc3"),
    SAMPLE(false, "a number that is replaced", "\xb8\x2c\0\0\0\xb8\xca\0\0\0\x0f\x05\xc3"),
    SAMPLE(false, "inside a store", "\xb8\x2c\0\0\0\xc6\x46\x0f\x05\x48\x89\xfb\xc3"),
    SAMPLE(false, "inside an address", "\xb8\x28\0\0\0\xe8\x0f\x05\xad\xff\xc3\x90\x90\x90"),
    SAMPLE(false, "a function with a call of its own",
           "\xbf\x14\0\0\0\xe8\x01\0\0\0\xc3\xb8\xe7\0\0\0\x0f\x05\xc3"),
#else
    SAMPLE(true, "sendto", "\xc8\x19\x80\xd2\x01\0\0\xd4"),
    SAMPLE(false, "write", "\x08\x08\x80\xd2\x01\0\0\xd4"),
    SAMPLE(false, "a write of 206 bytes", "\xc2\x19\x80\xd2\x08\x08\x80\xd2\x01\0\0\xd4"),
#endif
};

TEST(sends_are_told_from_what_looks_like_them_wherever_a_step_ends)
{
    for (const struct sample *each = samples; each < samples + sizeof samples / sizeof *each;
         each++) {
        uint8_t code[64] = {0};
        memcpy(code, each->bytes, each->size);
        for (size_t cut = 0; cut <= sizeof code; cut++) {
            if ((machine_code_sends(code, sizeof code, 0, cut) ||
                 machine_code_sends(code, sizeof code, cut, sizeof code)) != each->sends)
                fail_msg("%s, cut at %zu", each->name, cut);
        }
    }
}

TEST(nothing_outside_the_code_is_read)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *code =
        (uint8_t *)mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    assert_int_equal(mprotect(code, page, PROT_READ | PROT_WRITE), 0);
    for (int round = 0; round < 2000; round++) {
        for (size_t at = 0; at < page; at++) {
            const struct sample *source =
                &samples[(size_t)random() % (sizeof samples / sizeof *samples)];
            size_t size = smaller((size_t)random() % source->size, page - at);
            memcpy(code + at, source->bytes, size);
            at += size;
        }
        machine_code_sends(code, page, 0, 64);
        machine_code_sends(code, page, page - 64, page);
    }
}

int main(int count, char **words)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sends_are_told_from_what_looks_like_them_wherever_a_step_ends),
        cmocka_unit_test(nothing_outside_the_code_is_read),
    };
    return RUN_TESTS(tests, count, words);
}
