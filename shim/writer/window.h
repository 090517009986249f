/*
 * A shard's window: how long it is, and the round that flushes its sockets, one after the other,
 * when it ends. Only between enter and leave.
 */
#pragma once

#include "socket/shard.h"

/* Flushes the unclaimed sockets with a ticket below `ticket_limit`; returns how many. */
uint32_t window_flush_list(struct ready_list *list, uint64_t ticket_limit, enum trigger trigger);
/* Flushes all that the shard holds, because its thread has no input. Only a sleep ends its busy
 * time: asyncio and its like poll between batches of work that they have queued themselves. */
void window_go_idle(struct shard *shard, bool sleeps);

/* Declares the window ended for all that the shard holds now, so that any thread may flush it. */
void window_end(struct shard *shard);
uint32_t window_flush_due(struct shard *shard);

/* For the shard's own thread: ends the window if it is over, and helps with what is due. */
void window_catch_up(struct shard *shard, uint64_t now);

/* For the writer: the shard's thread still writes, so its next poll ends a long turn, not a pause.
 */
void window_note_writing(struct shard *shard, uint64_t now);

/* How long the shard may hold while its thread stays busy. */
uint64_t window_length(struct shard *shard);
