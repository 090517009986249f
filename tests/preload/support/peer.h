/* What the far end of a link does and sees. Only the last three functions call a hook. */
#ifndef PEER_H
#define PEER_H

#include "link.h"

/* Reads and checks what has arrived; returns how many written bytes have not. */
size_t undelivered(struct link *link);
/* Packets with data that the peer has received, from TCP_INFO; -1 if that is not told. */
long segments(const struct link *link);

/* All arrives with no more help from the program, and what was held in fewer packets. */
void expect_delivered(struct link *link);
/* That, and then the end of the stream. */
void expect_end(struct link *link);
/* A part of the text, and then a reset; or the end, since a Unix socket has no reset. */
void expect_reset(struct link *link);

/* Sends one byte, and waits until the program could read it. */
void peer_send(struct link *link);
void peer_reset(struct link *link);

/* A burst reaches the peer with no help from the program, and none of it is held. */
void expect_direct(struct link *link);
/* The program reads a byte from the peer, so that its next writes are a reply. */
void take_request(struct link *link);
/* Closes the program's end, and expects the whole text and its end. */
void finish(struct link *link);

#endif
