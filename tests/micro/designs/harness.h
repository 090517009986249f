/*
 * Drives a queue design by the shim's rules, as WRITEFOLD_MODE, WRITEFOLD_DELAY and
 * WRITEFOLD_BATCH_WRITES set them, so that designs differ in nothing but the queue.
 */
#ifndef MICRO_HARNESS_H
#define MICRO_HARNESS_H

#include <stdint.h>
#include <sys/uio.h>

void harness_start(const char *design_name, int fd);
void harness_write(const struct iovec *parts, size_t count, uint32_t size);
void harness_end_turn(void);
void harness_print_counts(void);

#endif
