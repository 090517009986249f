/* A signal handler never returns. Writes must be held afterwards, however deep the stack is. */
#include "../support/program.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

static struct link *connection;
static sigjmp_buf jump_target;
static ucontext_t context;

static void leave(int number)
{
    (void)number;
    if (told("setcontext"))
        setcontext(&context);
    siglongjmp(jump_target, 1);
}

/* None of these returns. */
static void provoke_handler(void)
{
    if (told("null_reference"))
        *(volatile char *)map_pages(1, PROT_NONE) = 1;
    if (told("truncated_mapping"))
        *(volatile char *)mmap(NULL, 1, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0) = 1;
    if (told("raise"))
        raise(SIGALRM);
    alarm_in(300);
    while (told("in_signal"))
        signal(SIGPIPE, SIG_IGN);
    while (told("in_sigaction"))
        handle(SIGPIPE, SIG_DFL, 0);
    while (told("in_read"))
        MUST(read(connection->near, &(char){0}, 1));
    fail("no handler ran");
}

static void run_handler(void)
{
    volatile bool has_left = false;
    if (told("setcontext"))
        getcontext(&context);
    else
        (void)sigsetjmp(jump_target, !told("no_mask"));
    if (!has_left) {
        has_left = true;
        provoke_handler();
    }
}

/* Below where the handler's frame was, the stack alone cannot tell that the handler is gone. */
static bool holds_at_once_from_deeper(void)
{
    volatile char depth[1 << 16];
    depth[0] = true;
    link_write(connection, 16);
    bool is_held = link_is_held(connection, ANYWHERE);
    link_hold(connection, IN_QUEUE);
    return is_held && depth[0];
}

void program(void)
{
    connection = link_open();
    int flags = told("no_mask") ? SA_NODEFER : 0;
    handle(SIGALRM, leave, flags);
    handle(SIGSEGV, leave, flags);
    handle(SIGBUS, leave, flags);
    if (!told("before_any_write"))
        link_hold(connection, IN_QUEUE);
    /* The window may end at any moment, so it need not be so in every round. */
    int held_at_once = 0;
    for (int round = 0; round < ROUNDS || (!held_at_once && round < 4 * ROUNDS); round++) {
        run_handler();
        held_at_once += holds_at_once_from_deeper();
    }
    CHECK_THAT(held_at_once, >, 0);
    link_receive_all(connection);
}
