/*
 * USDT probes, provider "writefold". Each is one no-op instruction until a tracer attaches.
 *
 *   capture(fd, bytes, held)                     a write as the program made it on a TCP socket
 *   flush(fd, bytes, writes, trigger, hold_ns)   held writes leave; `trigger` is an enum trigger
 */
#pragma once

#if !defined(WRITEFOLD_NO_USDT) && __has_include(<sys/sdt.h>)
/* Arguments in registers: every tracer can read those. */
#define STAP_SDT_ARG_CONSTRAINT r
#include <sys/sdt.h>
#define PROBE_CAPTURE(fd, bytes, held) \
    DTRACE_PROBE3(writefold, capture, (long)(fd), (long)(bytes), (long)(held))
#define PROBE_FLUSH(fd, bytes, writes, trigger, hold_ns)                                        \
    DTRACE_PROBE5(writefold, flush, (long)(fd), (long)(bytes), (long)(writes), (long)(trigger), \
                  (long)(hold_ns))
#else
#define PROBE_CAPTURE(fd, bytes, held) ((void)(fd), (void)(bytes), (void)(held))
#define PROBE_FLUSH(fd, bytes, writes, trigger, hold_ns) \
    ((void)(fd), (void)(bytes), (void)(writes), (void)(trigger), (void)(hold_ns))
#endif
