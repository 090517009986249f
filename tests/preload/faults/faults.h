/*
 * Fault injection beneath the shim. Only build/faults/libwritefold.so has it.
 *
 * A plan is a list such as "seed=7,short=20,eagain=5". It comes from the variable FAULT_PLAN or
 * from faults_plan(); what it leaves out is off.
 *
 *   short, eagain, eintr, enobufs   percent of the shim's sends that fail in that way
 *   stall                           percent of its sends that first sleep for FAULT_STALL_MS
 *   alarm                           percent of its sends that first raise SIGALRM
 *   map, thread                     percent of its allocations and thread creations that fail
 *   eio                             percent of its UDP messages that cannot be segmented
 *   unreachable                     its datagrams to this port have no route
 *   fd                              sends fail on this descriptor only
 *   limit                           no more faults after this many
 *   seed                            of the random choices
 *
 * The variable FAULT_MISSING lists names that libc seems to lack, with a colon after each.
 */
#ifndef FAULTS_H
#define FAULTS_H

#define FAULT_STALL_MS 50

/* Replaces the plan. A bad one ends the process with a message. */
void faults_plan(const char *plan);
/* How many faults the current plan has caused. */
long faults_injected(void);

#endif
