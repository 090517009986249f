/* An endless text of letters, in which a lost, doubled or misplaced byte shows. */
#ifndef TEXT_H
#define TEXT_H

#include <stddef.h>

/* At least LONGEST bytes of it. Not const, only because struct iovec is not. */
char *text_at(size_t offset);

#endif
