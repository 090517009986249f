#include "program.h"

#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#define SKIPPED 77

static char **words;
static bool *was_asked; /* for each word, in memory that children share */

bool told(const char *word)
{
    for (int i = 0; words[i]; i++) {
        if (strcmp(words[i], word) == 0)
            return was_asked[i] = true;
    }
    return false;
}

void skip(const char *reason)
{
    fputs(reason, stdout);
    exit(SKIPPED);
}

void handle(int number, void (*handler)(int), int flags)
{
    MUST(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL));
}

void *map_pages(size_t size, int protection)
{
    void *pages = mmap(NULL, size, protection, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

void alarm_in(long microseconds)
{
    MUST(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL));
}

void await_success(pid_t child)
{
    int status;
    MUST(waitpid(child, &status, 0));
    CHECK_THAT(status, ==, 0);
}

int main(int count, char **arguments)
{
    words = arguments + 1;
    was_asked = map_pages((size_t)count, PROT_READ | PROT_WRITE);
    program();
    for (int i = 0; words[i]; i++) {
        if (!was_asked[i])
            fail("\"%s\" is not a way of this program", words[i]);
    }
    return 0;
}
