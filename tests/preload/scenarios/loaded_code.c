/* Code that sends without libc would overtake held bytes, so beside it nothing is held. */
#include "../support/all.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ADVICE_POPULATE_READ 22
#define CHECKED "WRITEFOLD_RAW_SYSCALLS=stop WRITEFOLD_LOG=off"

typedef __typeof__(write) write_function;

#define DEEP_BINDING 8 /* musl has no such name, and ignores the flag */

static void *load_with(const char *name, int flags)
{
    char path[4096] = "";
    MUST(readlink("/proc/self/exe", path, sizeof path - 64));
    sprintf(strrchr(path, '/'), "/lib%s.so", name);
    return dlopen(path, flags);
}

static void *load_by_path(const char *name)
{
    void *module = load_with(name, RTLD_NOW);
    CHECK(module);
    return module;
}

static void take_turns_with(struct link *link, write_function *other_write)
{
    CHECK(other_write);
    for (int round = 0; round < 3; round++) {
        CHECK_THAT(other_write(link->fd, next_bytes(link, SMALL), SMALL), ==, SMALL);
        put_burst(link);
        undelivered(link);
    }
}

static void mix_until_it_is_found(struct link *link, void *module)
{
    write_function *own_write = dlsym(module, "plugin_write");
    AWAIT((take_turns_with(link, own_write),
           !shim_is_loaded() || shim_counters().demotions[DEMOTION_RAW_SYSCALLS]));
    take_turns_with(link, own_write);
    expect_direct(link);
    finish(link);
}

SCENARIO(a_module_with_its_own_sends_does_not_overtake,
         .ways = "plain unoptimised small wrapped unoptimised_wrapped padded like_go by_name "
                 "after_unloading",
         .settings = CHECKED)
{
    static const char *const builds[] = {"unoptimised",         "small",  "wrapped",
                                         "unoptimised_wrapped", "padded", "like_go"};
    char name[64] = "sender_plain";
    for (size_t i = 0; i < sizeof builds / sizeof *builds; i++) {
        if (way(builds[i]))
            snprintf(name, sizeof name, "sender_%s", builds[i]);
    }
    way("plain");
    if (way("by_name") || way("unoptimised") || way("unoptimised_wrapped"))
        skip_on(ON_ASAN | ON_TSAN, "the sanitizers hide the caller, and pad the code with calls");
    void *earlier = way("after_unloading") ? load_by_path("plugin") : NULL;
    struct link *link = link_open(0);
    AWAIT(begins_to_hold(link));
    if (earlier)
        dlclose(earlier);
    mix_until_it_is_found(link, way("by_name") ? dlopen("libsender_plain.so", RTLD_NOW)
                                               : load_by_path(name));
}

/* For a module that is preloaded too. */
SCENARIO(mixed_sends, .profiles = "workload")
{
    int ends[2];
    if (way("stderr_is_broken"))
        CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    mix_until_it_is_found(link_open(0), RTLD_DEFAULT);
}

SCENARIO(ring_in_a_module, .profiles = "workload")
{
    if (RAW(io_uring_setup, 1, (uint32_t[30]){0}) < 0)
        skip("io_uring is not to be had here");
    struct link *link = link_holding(0);
    mix_until_it_is_found(link, load_by_path("ring_plugin"));
}

static atomic_bool has_loaded;

static void load_and_stay(struct link *link)
{
    (void)link;
    if (way("by_path_and_park"))
        load_by_path("plugin");
    else if (way("missing"))
        CHECK(!dlopen("libmissing.so", RTLD_NOW) && strstr(dlerror(), "libmissing.so"));
    else
        CHECK(dlopen("libm.so.6", RTLD_NOW));
    has_loaded = true;
    if (way("by_name_and_sleep"))
        sleep(2 * PATIENCE_MS / 1000);
    else if (way("by_path_and_park"))
        raw_sleep_ms(2 * PATIENCE_MS);
    way("by_name_and_end");
}

SCENARIO(holding_goes_on_after_another_thread_loads_a_harmless_module,
         .ways = "by_path_and_park by_name_and_sleep by_name_and_end missing", .settings = CHECKED)
{
    struct link *link = link_open(0);
    AWAIT(begins_to_hold(link));
    pthread_detach(start_thread(load_and_stay, link));
    AWAIT(has_loaded);
    AWAIT(begins_to_hold(link));
    finish(link);
}

SCENARIO(the_check_can_be_turned_off, .profiles = "delay",
         .settings = "WRITEFOLD_RAW_SYSCALLS=ignore WRITEFOLD_LOG=off")
{
    void *module = load_by_path("sender_plain");
    struct link *link = link_holding(0);
    shim_set(SETTING_RAW_SYSCALLS, "stop");
    put(link, SMALL);
    mix_until_it_is_found(link, module);
}

static void load_a_module(struct link *link)
{
    (void)link;
    load_by_path("plugin");
}

/* The check holds a lock of the loader's, which a child would inherit. */
SCENARIO(a_child_forked_during_the_check_can_load_modules, .profiles = "defaults",
         .settings = CHECKED)
{
    skip_on(ON_ASAN | ON_TSAN | ON_QEMU, "it needs many quick forks of a threaded process");
    finish(link_holding(0));
    /* Nothing is held during a check, so this one may merge nothing. */
    struct link *link = link_open(0);
    for (int i = 0; i < 30; i++) {
        void *module = load_by_path("padding");
        put_burst(link);
        raw_sleep_ms(0);
        expect_success(start_child(load_a_module, link));
        dlclose(module);
    }
    finish(link);
}

/* As PHP loads its extensions. The module calls `write`, and so does one that it needs. */
SCENARIO(a_deeply_bound_module_goes_through_the_hooks, .ways = "lazy now sealed second")
{
    skip_on(ON_ASAN | ON_TSAN, "the sanitizers refuse deep binding");
    struct link *link = link_holding(0);
    (void)dlerror(); /* musl keeps an earlier call's */
    /* Then what the module needs is there already. */
    if (way("second"))
        CHECK(load_with("deep_sealed", RTLD_NOW | DEEP_BINDING));
    void *module = load_with(way("sealed") ? "deep_sealed" : "deep",
                             (way("now") ? RTLD_NOW : RTLD_LAZY) | DEEP_BINDING);
    (void)way("lazy");
    CHECK(module && !dlerror());
    static const char *const writers[] = {"deep_write", "plugin_write"};
    for (size_t i = 0; i < sizeof writers / sizeof *writers; i++) {
        hold(link);
        take_turns_with(link, dlsym(module, writers[i]));
    }
    /* That is what deep binding is for. */
    int (*own_sleep)(void) = dlsym(module, "deep_call_own_sleep");
    if (!running_on(ON_MUSL))
        CHECK_THAT(own_sleep(), ==, 42);
    hold(link);
    finish(link);
}

SCENARIO(a_deeply_bound_module_that_keeps_an_address_of_libc_does_not_overtake, .retires = "*",
         .ways = "constructor dlsym")
{
    skip_on(ON_ASAN | ON_TSAN | ON_MUSL, "the sanitizers refuse deep binding, and musl has none");
    struct link *link = link_holding(0);
    bool looks_up = either_way("dlsym", "constructor");
    void *module = load_with(looks_up ? "deep" : "deep_keeping", RTLD_NOW | DEEP_BINDING);
    void *their_write = dlsym(module, "deep_write");
    if (looks_up) {
        void (*look_up)(const char *, void **) = dlsym(module, "deep_look_up");
        /* It still searches as the module would, and a harmless name costs nothing. */
        look_up("plugin_write", &their_write);
        CHECK(their_write);
        hold(link);
        look_up("write", &their_write);
    }
    take_turns_with(link, their_write);
    expect_demotion(DEMOTION_DEEPBIND);
    finish(link);
}

SCENARIO(a_deep_load_that_fails_changes_nothing)
{
    skip_on(ON_ASAN | ON_TSAN, "the sanitizers refuse deep binding");
    struct link *link = link_holding(0);
    CHECK(!load_with("missing", RTLD_NOW | DEEP_BINDING));
    CHECK(strstr(dlerror(), "libmissing.so"));
    hold(link);
    finish(link);
}

SCENARIO(a_module_in_another_namespace_does_not_overtake, .retires = "*")
{
    skip_on(ON_ASAN | ON_TSAN | ON_MUSL,
            "only glibc has namespaces, and no sanitizer follows them");
#ifdef __GLIBC__
    struct link *link = link_holding(0);
    void *module = dlmopen(LM_ID_NEWLM, "libplugin.so", RTLD_NOW);
    CHECK(module);
    take_turns_with(link, dlsym(module, "plugin_write"));
    expect_demotion(DEMOTION_DEEPBIND);
    finish(link);
#endif
}

/* A kernel thread takes up what is put in such a ring, with no call that a hook could see. */
SCENARIO(beside_a_polled_io_uring_nothing_is_held, .settings = CHECKED)
{
    enum {
        IS_POLLED = 2,
    };
    struct link *link = link_open(0);
    AWAIT(begins_to_hold(link));
    uint32_t parameters[30] = {[2] = IS_POLLED};
    if (syscall(SYS_io_uring_setup, 1, parameters) < 0)
        skip("io_uring is not to be had here");
    expect_direct(link);
    AWAIT(!shim_is_loaded() || shim_counters().demotions[DEMOTION_RAW_SYSCALLS]);
    finish(link);
}

static int wait_in_the_loader(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    has_loaded = true;
    AWAIT(!has_loaded);
    return 1;
}

static void keep_the_loaders_lock(struct link *link)
{
    (void)link;
    dl_iterate_phdr(wait_in_the_loader, NULL);
}

/* Unwinders and profilers take that lock, and may then wait for the thread that writes. */
SCENARIO(a_write_does_not_wait_for_the_loaders_lock, .settings = CHECKED)
{
    struct link *link = link_open(0);
    pthread_t thread = start_thread(keep_the_loaders_lock, link);
    AWAIT(has_loaded);
    put_burst(link);
    has_loaded = false;
    join(thread);
    AWAIT(begins_to_hold(link));
    finish(link);
}

SCENARIO(code_that_may_not_be_read_stops_the_holding_and_not_the_program, .settings = CHECKED)
{
    skip_on(ON_QEMU, "qemu-user does not pass on the advice that shows this");
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uintptr_t inside = (uintptr_t)dlsym(load_by_path("padding"), "padding") + 2 * page;
    if (madvise((void *)(inside & -page), page, ADVICE_POPULATE_READ) != 0)
        skip("it needs Linux 5.14");
    MUST(mprotect((void *)(inside & -page), page, PROT_NONE));
    struct link *link = link_open(0);
    for (long since = now_ms(); shim_is_loaded(); CHECK(now_ms() - since < PATIENCE_MS)) {
        put_burst(link);
        undelivered(link);
        if (shim_counters().demotions[DEMOTION_RAW_SYSCALLS])
            break;
    }
    expect_direct(link);
    finish(link);
}
