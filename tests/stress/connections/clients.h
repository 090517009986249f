/* The soak's clients, one to a seat. A wrong or missing byte ends the process. */
#ifndef CONNECTIONS_CLIENTS_H
#define CONNECTIONS_CLIENTS_H

#include "board.h"
#include "measure/latency.h"

/* Every tenth seat is flooded; it is these that may stall. */
#define FLOODED_ONE_IN 10

struct tally {
    uint64_t opened;
    uint64_t ended_whole;
    uint64_t reset;
    uint64_t bytes;
    struct latency latency; /* of the seats that are not flooded */
};

extern struct tally tally;

/* With `stall`, flooded clients read nothing until they are dismissed. */
void clients_open(struct board *shared, bool stall);
/* Reads what has come, waiting for it for at most a millisecond. */
void clients_read(void);
/* One client leaves, by a reset or by asking the server to close, and another takes its seat. */
void clients_churn(struct dice *dice);
/* Whether every client that reads has all that the server owes it. */
bool clients_are_served(void);
/* How many clients do not read and have made the server meet back-pressure. */
uint64_t clients_stalled(void);
void clients_dismiss_all(void);
bool clients_are_gone(void);

#endif
