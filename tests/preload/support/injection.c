#include "injection.h"

#include "../faults/faults.h"
#include "tests/support/check.h"

#include <dlfcn.h>

static __typeof__(faults_plan) *set_plan;
static __typeof__(faults_injected) *count_faults;

__attribute__((constructor)) static void find_fault_functions(void)
{
    set_plan = dlsym(RTLD_DEFAULT, "faults_plan");
    count_faults = dlsym(RTLD_DEFAULT, "faults_injected");
}

bool shim_has_faults(void)
{
    return set_plan;
}

void inject(const char *plan)
{
    CHECK(set_plan);
    set_plan(plan);
}

long injected(void)
{
    return count_faults();
}
