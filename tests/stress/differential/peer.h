/* The far ends of the subject's connections. A wrong byte ends the process. */
#ifndef DIFFERENTIAL_PEER_H
#define DIFFERENTIAL_PEER_H

#include "board.h"

/* Starts a thread for each link; they serve one run after another. */
void peers_start(struct board *board);
/* Gives the subject a byte of input on each fragile link whose peer talks. */
void peers_talk(void);

#endif
