/* A connected UDP socket meets a refusal or a fault while it holds datagrams. */
#include "../support/program.h"

#include <sys/mman.h>
#include <sys/socket.h>

#define PAGE (64 << 10) /* the largest of any machine */
#define CLASSIC_SIGSTKSZ 8192

static int sender, receiver;
static char *page;

static bool send_one(void)
{
    long sent = send(sender, "datagram", 8, 0);
    CHECK(sent == 8 || errno == ECONNREFUSED);
    return sent == 8;
}

static int receive_arrived(void)
{
    int count = 0;
    while (RAW(recvfrom, receiver, &(char){0}, 1, MSG_DONTWAIT) > 0)
        count++;
    return count;
}

static void receive_exactly(int count)
{
    struct pollfd input = {.fd = receiver, .events = POLLIN};
    while ((count -= receive_arrived()) > 0) {
        if (!MUST(poll(&input, 1, 2000)))
            fail("%d of the datagrams never arrived", count);
    }
    CHECK_THAT(count, ==, 0);
}

/* Returns how many are held. */
static int hold(void)
{
    int held = 0;
    for (double deadline = deadline_from_now(); held < 16; held -= receive_arrived()) {
        check_deadline(deadline, "no datagram was held");
        CHECK(send_one());
        held++;
    }
    return held;
}

static void outlive_a_refusal(uint16_t sender_port, uint16_t receiver_port)
{
    receive_exactly(hold());
    /* While it is connected to itself, the receiver refuses others and yet keeps its port. */
    loopback_connect(receiver, AF_INET, receiver_port);
    /* Without the shim every second send reports the refusal of the one before, so none is left. */
    for (int i = told("four") ? 4 : 2; i > 0; i--) {
        send_one();
        if (i == 1 || !told("in_a_burst"))
            usleep(2000);
    }
    loopback_connect(receiver, AF_INET, sender_port);
    for (int i = 0; i < 3; i++)
        send_one();
    receive_exactly(3);
}

static void repair(int number)
{
    (void)number;
    mprotect(page, PAGE, PROT_READ | PROT_WRITE);
    if (told("handler_sends"))
        CHECK(send_one());
}

static void fault_on_a_small_stack(void)
{
    /* The page that faults also guards the stack above it, with another in between. */
    page = map_pages(3 * PAGE, PROT_NONE);
    stack_t stack = {.ss_sp = page + 2 * PAGE, .ss_size = CLASSIC_SIGSTKSZ};
    MUST(mprotect(stack.ss_sp, PAGE, PROT_READ | PROT_WRITE));
    if (sigaltstack(&stack, NULL))
        skip("this processor's signal frame does not fit into 8 KiB");
    handle(SIGSEGV, repair, SA_ONSTACK);
    int held = hold();
    *(volatile char *)page = 1;
    receive_exactly(held + told("handler_sends"));
}

void program(void)
{
    sender = MUST(socket(AF_INET, SOCK_DGRAM, 0));
    receiver = MUST(socket(AF_INET, SOCK_DGRAM, 0));
    uint16_t sender_port = loopback_take_port(sender, AF_INET);
    uint16_t receiver_port = loopback_take_port(receiver, AF_INET);
    loopback_connect(sender, AF_INET, receiver_port);
    /* The sleeps of a round pause the holding for a while, so there are few. */
    for (int round = 0; round < 3; round++) {
        if (told("refusal"))
            outlive_a_refusal(sender_port, receiver_port);
        if (told("small_stack"))
            fault_on_a_small_stack();
    }
}
