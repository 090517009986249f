/*
 * From a descriptor number to its slot, with no lock. Pages of slots are mapped on first need and
 * never unmapped, so a pointer to a slot stays good; what it describes is settled under its lock.
 */
#ifndef WRITEFOLD_TABLE_H
#define WRITEFOLD_TABLE_H

#include "socket/socket.h"

enum {
    TABLE_PAGE_SLOTS = 1 << 13,
    TABLE_PAGES = 1 << 18, /* enough for every int */
};

/* An identity tells one kernel socket from another; see tcp_identity(). */
#define IDENTITY_NONE UINT64_C(0)
#define IDENTITY_UNASKED UINT64_MAX

struct table_page {
    struct socket slots[TABLE_PAGE_SLOTS];
    /* Apart from the slots, so that searching them all is quick. */
    _Atomic uint64_t identities[TABLE_PAGE_SLOTS];
    _Atomic uint64_t endpoints[TABLE_PAGE_SLOTS]; /* see tcp_endpoints() */
};

extern struct table_page *_Atomic table_pages[TABLE_PAGES];
/* Above every number that ever had a slot made. */
extern _Atomic unsigned table_end;

static inline struct table_page *table_page_of(int fd)
{
    /* Acquire: pairs with the page's publication in table_make_slot(). */
    return atomic_load_explicit(&table_pages[(unsigned)fd / TABLE_PAGE_SLOTS],
                                memory_order_acquire);
}

static inline struct socket *table_slot(int fd)
{
    struct table_page *page = fd < 0 ? NULL : table_page_of(fd);
    return page ? &page->slots[(unsigned)fd % TABLE_PAGE_SLOTS] : NULL;
}

static inline struct socket *table_tcp_socket(int fd)
{
    struct socket *socket = table_slot(fd);
    return socket && socket_is_tcp(socket) ? socket : NULL;
}

/* NULL without memory. */
struct socket *table_make_slot(int fd);

/* The first slot in use from `*fd` on, or NULL; moves `*fd` past it. */
struct socket *table_next(unsigned *fd);

/* These need the slot to exist. */
uint64_t table_identity(int fd);
void table_set_identity(int fd, uint64_t identity);
uint64_t table_endpoints(int fd);
void table_set_endpoints(int fd, uint64_t endpoints);
/* The first number from `fd` on whose identity is this one or is not known yet; or -1. */
int table_find_identity(int fd, uint64_t identity);

#endif
