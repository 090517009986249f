#include "socket/table.h"

struct table_page *_Atomic table_pages[TABLE_PAGES];
_Atomic unsigned table_end;

struct socket *table_make_slot(int fd)
{
    if (!table_page_of(fd)) {
        struct table_page *none = NULL;
        struct table_page *page = kernel_map(sizeof *page);
        if (!page)
            return NULL;
        if (!atomic_compare_exchange_strong(&table_pages[fd / TABLE_PAGE_SLOTS], &none, page))
            kernel_unmap(page, sizeof *page);
    }
    unsigned end = atomic_load(&table_end);
    while (end <= (unsigned)fd && !atomic_compare_exchange_weak(&table_end, &end, (unsigned)fd + 1))
        continue;
    return table_slot(fd);
}

/* The page of `*fd`, after moving `*fd` past pages that do not exist. */
static struct table_page *next_page(unsigned *fd, unsigned end)
{
    for (; *fd < end; *fd = (*fd / TABLE_PAGE_SLOTS + 1) * TABLE_PAGE_SLOTS) {
        struct table_page *page = table_page_of((int)*fd);
        if (page)
            return page;
    }
    return NULL;
}

struct socket *table_next(unsigned *fd)
{
    unsigned end = atomic_load(&table_end);
    for (struct table_page *page; (page = next_page(fd, end));) {
        struct socket *socket = &page->slots[(*fd)++ % TABLE_PAGE_SLOTS];
        if (lock_is_taken(&socket->lock) || lock_is_taken(&socket->send_lock) ||
            atomic_load(&socket->kind) != SOCKET_UNKNOWN)
            return socket;
    }
    return NULL;
}

uint64_t table_identity(int fd)
{
    return PEEK(table_page_of(fd)->identities[fd % TABLE_PAGE_SLOTS]);
}

void table_set_identity(int fd, uint64_t identity)
{
    POKE(table_page_of(fd)->identities[fd % TABLE_PAGE_SLOTS], identity);
}

uint64_t table_endpoints(int fd)
{
    return PEEK(table_page_of(fd)->endpoints[fd % TABLE_PAGE_SLOTS]);
}

void table_set_endpoints(int fd, uint64_t endpoints)
{
    POKE(table_page_of(fd)->endpoints[fd % TABLE_PAGE_SLOTS], endpoints);
}

int table_find_identity(int fd, uint64_t identity)
{
    unsigned end = atomic_load(&table_end);
    unsigned at = (unsigned)fd;
    for (struct table_page *page; (page = next_page(&at, end));) {
        unsigned page_end = (unsigned)smaller(end, (at / TABLE_PAGE_SLOTS + 1) * TABLE_PAGE_SLOTS);
        for (; at < page_end; at++) {
            uint64_t found = PEEK(page->identities[at % TABLE_PAGE_SLOTS]);
            if (found == identity || found == IDENTITY_UNASKED)
                return (int)at;
        }
    }
    return -1;
}
