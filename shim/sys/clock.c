#include "sys/clock.h"

#include "sys/real.h"

void clock_start(void)
{
    void *own = real_in_libc("clock_gettime");
    if (own)
        clock_reader = own;
}
