#include "process/code_check.h"

#include "common/machine_code.h"
#include "socket/barrier.h"
#include "sys/clock.h"
#include "sys/live_settings.h"
#include "sys/signals.h"
#include "writer/writer.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

/* A step takes about as long as starting a thread. The pause gives a shared core back. */
#define STEP_BYTES (256 << 10)
#define STEP_PAUSE (50 * MICROSECOND)

enum {
    NO_LOADS = 1, /* so that the start counts as one */
    NEWEST_KNOWN_LIBURING = 14,
    MOST_FOR_QUICK_CHECK = 16, /* objects */
};

/* Positions count the bytes of code of all loaded objects, in the loader's order. */
static struct {
    _Atomic uint32_t loads;        /* begun so far */
    _Atomic uint32_t passed_loads; /* `loads` when the search last reached the end */
    _Atomic uint32_t open_loads;
    const char *_Atomic finding;
    struct lock lock; /* held for a step, and guards the rest */
    uint64_t position;
    uint64_t first_size; /* of the code that was there at the start */
    unsigned long long unloads;
    const void *hooked_liburing;
    /* Those objects, so that the program's threads need not take the loader's lock. */
    struct dl_phdr_info first_objects[MOST_FOR_QUICK_CHECK];
    unsigned first_count;
    char name[256];
} check = {.loads = NO_LOADS};

_Thread_local struct thread_loads this_loads;

struct walk {
    uint64_t position;
    uint64_t budget;
};

static bool is_named(const struct dl_phdr_info *object, const char *start)
{
    const char *slash = strrchr(object->dlpi_name, '/');
    return strncmp(slash ? slash + 1 : object->dlpi_name, start, strlen(start)) == 0;
}

static bool is_code(const ElfW(Phdr) * segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

/* The hooks stand in front of these, or are these. */
static bool is_trusted(const struct dl_phdr_info *object)
{
    static const char *const names[] = {"libc.so",  "libpthread.so.", "libdl.so.",   "librt.so.",
                                        "ld-linux", "ld-musl-",       "libwritefold"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (is_named(object, names[i]))
            return true;
    }
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        if (is_code(at) && (uintptr_t)is_trusted - object->dlpi_addr - at->p_vaddr < at->p_memsz)
            return true;
    }
    return object->dlpi_phdr == check.hooked_liburing;
}

/* Go passes a call's number through several functions, but its linker signs its work. */
static bool has_go_note(const struct dl_phdr_info *object)
{
    static const char build_id[] = "\4\0\0\0Go\0"; /* the note's type and owner */
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        void *notes = (void *)(object->dlpi_addr + at->p_vaddr);
        if (at->p_type == PT_NOTE && memmem(notes, at->p_filesz, build_id, sizeof build_id))
            return true;
    }
    return false;
}

static long map_for_reading(uintptr_t start, size_t size)
{
    uintptr_t page = start & -getauxval(AT_PAGESZ);
    return KERNEL(SYS_madvise, page, start + size - page, ADVICE_POPULATE_READ);
}

/* Asking the kernel first turns what would be a fatal fault into an error. */
static bool code_sends(uintptr_t start, const ElfW(Phdr) * segment, size_t from, size_t to)
{
    long result = map_for_reading(start + from, to - from);
    /* What is gone, as from a file that was cut short, cannot run either. */
    if (result == -EFAULT || result == -ENOMEM)
        return false;
    /* What may not be read cannot be cleared. An older kernel refuses the advice everywhere. */
    if (!(segment->p_flags & PF_R) || (result == -EINVAL && !map_for_reading((uintptr_t)&check, 1)))
        return true;
    return machine_code_sends((const uint8_t *)start, segment->p_filesz, from, to);
}

static int note_finding(const struct dl_phdr_info *object)
{
    const char *name = object->dlpi_name[0] ? object->dlpi_name : program_invocation_name;
    struct text text = text_in(check.name, sizeof check.name);
    text_add(&text, name);
    atomic_store(&check.finding, check.name);
    return 1;
}

/* The loader unmaps nothing while this runs. Not 0 if the step ends here. */
static int search_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct walk *walk = argument;
    /* An object that has gone took its bytes out of the count. */
    if (object->dlpi_subs != check.unloads)
        check.position = smaller(check.position, check.first_size);
    check.unloads = object->dlpi_subs;
    if (is_trusted(object))
        return 0;

    if (walk->position >= check.position && has_go_note(object))
        return note_finding(object);
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++) {
        size_t length = is_code(at) ? at->p_filesz : 0;
        size_t from = smaller(excess(check.position, walk->position), length);
        size_t to = from + smaller(length - from, walk->budget);
        if (from < to && code_sends(object->dlpi_addr + at->p_vaddr, at, from, to))
            return note_finding(object);
        check.position += to - from;
        walk->budget -= to - from;
        walk->position += length;
        if (to < length)
            return 1;
    }
    return 0;
}

/* The hooks bind by symbol version, and a newer liburing may have a call that they lack. */
static bool hooks_fit_liburing(void)
{
#ifdef __GLIBC__
    int (*minor_version)(void) = dlsym(RTLD_NEXT, "io_uring_minor_version");
    bool fits = dlvsym(RTLD_NEXT, "io_uring_submit", "LIBURING_2.0") &&
                (!minor_version || minor_version() <= NEWEST_KNOWN_LIBURING);
    (void)dlerror();
    return fits;
#else
    return false;
#endif
}

static int is_liburing(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    return is_named(object, "liburing.so.");
}

static int measure_object(struct dl_phdr_info *object, size_t size, void *has_liburing)
{
    check.unloads = object->dlpi_subs;
    /* One that comes later, by dlopen, is likely to be called through dlsym, past the hooks. */
    if (!check.hooked_liburing && is_liburing(object, size, NULL) && *(bool *)has_liburing)
        check.hooked_liburing = object->dlpi_phdr;
    if (is_trusted(object))
        return 0;
    if (check.first_count++ < MOST_FOR_QUICK_CHECK)
        check.first_objects[check.first_count - 1] = *object;
    for (int i = 0; i < object->dlpi_phnum; i++)
        check.first_size += is_code(&object->dlpi_phdr[i]) ? object->dlpi_phdr[i].p_filesz : 0;
    return 0;
}

void code_check_start(void)
{
    if (check.first_count)
        return;
    bool has_liburing = dl_iterate_phdr(is_liburing, NULL) && hooks_fit_liburing();
    dl_iterate_phdr(measure_object, &has_liburing);
}

void code_check_reset_in_child(void)
{
    lock_reset(&check.lock);
    atomic_store(&check.open_loads, this_loads.open);
}

bool code_check_has_passed(void)
{
    return atomic_load(&check.passed_loads) == atomic_load(&check.loads) ||
           live_setting(SETTING_RAW_SYSCALLS) == RAW_SYSCALLS_IGNORE;
}

uint64_t code_check_bytes_left(void)
{
    return code_check_has_passed() || PEEK(check.passed_loads) ? 0 : check.first_size;
}

const char *code_check_finding(void)
{
    return code_check_has_passed() ? NULL : atomic_load(&check.finding);
}

static int walk_first_objects(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    int result = 0;
    for (unsigned i = 0; i < check.first_count && !result; i++)
        result = visit(&check.first_objects[i], sizeof *check.first_objects, argument);
    return result;
}

/* `loads` is read first, so that a load which it counts is either seen to be open or is over. */
static bool take_step(uint32_t loads, __typeof__(dl_iterate_phdr) *walk_objects)
{
    if (code_check_has_passed() || atomic_load(&check.open_loads) || atomic_load(&check.finding))
        return false;
    if (lock_try(&check.lock)) {
        struct walk walk = {.budget = STEP_BYTES};
        if (!atomic_load(&holdings.bans) && !code_check_has_passed() &&
            !walk_objects(search_object, &walk))
            atomic_store(&check.passed_loads, loads);
        lock_release(&check.lock);
    }
    return !code_check_has_passed();
}

uint64_t code_check_step(void)
{
    return take_step(atomic_load(&check.loads), dl_iterate_phdr) ? clock_now() + STEP_PAUSE
                                                                 : FOREVER;
}

void code_check_if_quick(void)
{
    if (check.first_size <= STEP_BYTES && check.first_count <= MOST_FOR_QUICK_CHECK &&
        atomic_load(&check.loads) == NO_LOADS)
        take_step(NO_LOADS, walk_first_objects);
}

void code_check_await_step(void)
{
    /* Bounded, since the step may be waiting for a lock that this thread holds. */
    uint64_t deadline = lock_is_taken(&check.lock) ? clock_now() + SECOND : 0;
    while (deadline && lock_is_taken(&check.lock) && clock_now() < deadline)
        kernel_sleep(STEP_PAUSE);
}

bool code_check_begin_load(void)
{
    code_check_note_return();
    if (!thread_enter())
        return false;
    /* An earlier library's constructor may load one before the shim has started. */
    code_check_start();
    this_loads.open++;
    atomic_fetch_add(&check.open_loads, 1);
    atomic_fetch_add(&check.loads, 1);
    if (writer_has_run() && !code_check_has_passed())
        barrier_settle_all();
    thread_leave();
    return true;
}

void code_check_end_load(bool has_begun)
{
    if (!has_begun)
        return;
    this_loads.open--;
    if (atomic_fetch_sub(&check.open_loads, 1) == 1 && writer_is_running())
        holdings_wake_writer();
}

void code_check_begin_unseen_load(void)
{
    if (code_check_begin_load())
        this_loads.has_unseen = true;
}

void code_check_note_return(void)
{
    if (UNLIKELY(this_loads.has_unseen) && !signals_in_handler()) {
        this_loads.has_unseen = false;
        code_check_end_load(true);
    }
}

void code_check_note_polled_ring(void)
{
    bool has_begun = code_check_begin_load();
    atomic_store(&check.finding, "an io_uring with IORING_SETUP_SQPOLL");
    code_check_end_load(has_begun);
}
