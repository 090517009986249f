/* A round flushes the sockets of a list, one after the other. Only between enter and leave. */
#ifndef WRITEFOLD_ROUND_H
#define WRITEFOLD_ROUND_H

#include "core/lane.h"

/* Flushes the unclaimed sockets with a ticket below `ticket_limit`; returns how many. */
uint32_t round_flush_list(struct ready_list *list, uint64_t ticket_limit, enum trigger trigger);
/* Flushes all that the lane holds, because its thread has no input. Only a sleep ends its busy
 * time: asyncio and its like poll between batches of work that they have queued themselves. */
void round_go_idle(struct lane *lane, bool sleeps);

/* Declares the window ended for all that the lane holds now, so that any thread may flush it. */
void round_open(struct lane *lane);
uint32_t round_flush_due(struct lane *lane);

/* For the lane's own thread: ends the window if it is over, and helps with what is due. */
void round_catch_up(struct lane *lane, uint64_t now);

/* For the writer: the lane's thread still writes, so its next poll ends a long turn, not a pause.
 */
void round_note_writing(struct lane *lane, uint64_t now);

/* How long the lane may hold while its thread stays busy. */
uint64_t round_window(struct lane *lane);

#endif
