/* What each C program of this suite has in common. Its arguments are words that choose a way. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include "link.h"
#include "tests/support/check.h"
#include "tests/support/loopback.h"
#include "tests/support/raw.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The writer may flush just before the step under test, so a program repeats that step. */
#define ROUNDS 8

/* Each program defines this. To return is to pass. */
void program(void);

/* Whether that word is an argument. The program fails if it never asks for one that is. */
bool told(const char *word);
_Noreturn void skip(const char *reason);

void handle(int number, void (*handler)(int), int flags);
void *map_pages(size_t size, int protection);
/* Sends SIGALRM once. */
void alarm_in(long microseconds);
void await_success(pid_t child);

#endif
