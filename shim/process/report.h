/* The summary that WRITEFOLD_REPORT asks for. */
#ifndef WRITEFOLD_REPORT_H
#define WRITEFOLD_REPORT_H

/* Notes the working directory, which a daemon leaves. */
void report_start(void);
/* At most once in a process. */
void report_write(void);
void report_reset_in_child(void);

#endif
