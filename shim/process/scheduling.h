/*
 * The writer inherits the scheduling of the thread that starts it, and must get a core in time.
 * Behind a real-time thread it would not, nor with the priority of a background thread. So only a
 * thread of the ordinary class holds writes, and only if it is no nicer than the main thread.
 */
#ifndef WRITEFOLD_SCHEDULING_H
#define WRITEFOLD_SCHEDULING_H

#include <stdbool.h>

/* For the calling thread. It asks the kernel now and then, and keeps `may_hold` of the thread. */
bool scheduling_allows_holding(void);
/* Makes every thread ask again. */
void scheduling_note_change(void);

/* The calling thread's writes go direct until it next asks. */
void scheduling_suspend_holding(void);

#endif
