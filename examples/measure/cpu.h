#ifndef MEASURE_CPU_H
#define MEASURE_CPU_H

#include <stdint.h>
#include <sys/types.h>

/*
 * Nanoseconds of CPU that a process and its descendants have used, in all their threads, those
 * that have ended too. Only children already reaped are counted in coarser clock ticks.
 */
uint64_t cpu_of_tree(pid_t root);

#endif
