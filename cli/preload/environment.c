#include "cli/preload/environment.h"

#include "cli/support/complain.h"
#include "cli/support/locate.h"
#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The loader splits LD_PRELOAD at these, and has no way to quote them. */
#define PRELOAD_SEPARATORS " :"

void environment_set(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        checked_allocation(NULL);
}

static void append_to_list(const char *variable, const char *entry)
{
    const char *list = getenv(variable);
    list = list ? list : "";
    size_t size = strlen(list) + strlen(entry) + 2;
    char *joined = resize_array(NULL, size, 1);
    snprintf(joined, size, "%s%s%s", list, *list ? ":" : "", entry);
    environment_set(variable, joined);
    free(joined);
}

void environment_remove_shim(void)
{
    const char *inherited = getenv("LD_PRELOAD");
    if (!inherited)
        return;
    char *entries = checked_allocation(strdup(inherited));
    size_t size = strlen(entries) + 1;
    struct text kept = text_in(resize_array(NULL, size, 1), size);
    char *rest;
    for (const char *entry = strtok_r(entries, PRELOAD_SEPARATORS, &rest); entry;
         entry = strtok_r(NULL, PRELOAD_SEPARATORS, &rest)) {
        const char *slash = strrchr(entry, '/');
        if (strcmp(slash ? slash + 1 : entry, LIBRARY_NAME) == 0)
            continue;
        text_add(&kept, kept.length ? ":" : "");
        text_add(&kept, entry);
    }
    environment_set("LD_PRELOAD", kept.data);
    free(kept.data);
    free(entries);
}

bool environment_can_name(const char *library)
{
    if (!strpbrk(library, PRELOAD_SEPARATORS) || !strpbrk(library, ":;"))
        return true;
    complain("the loader cannot take the path %s; install under one without ':' or ';'", library);
    return false;
}

/* The shim goes last: its flushes are raw system calls, which a library after it would miss. */
void environment_add_shim(const char *library)
{
    /* LD_LIBRARY_PATH, unlike LD_PRELOAD, can hold a space. */
    if (strpbrk(library, PRELOAD_SEPARATORS)) {
        const char *slash = strrchr(library, '/');
        char *folder = checked_allocation(strndup(library, (size_t)(slash - library)));
        append_to_list("LD_LIBRARY_PATH", folder);
        free(folder);
        library = slash + 1;
    }
    append_to_list("LD_PRELOAD", library);
    /* Or AddressSanitizer ends the program, or any descendant, in which it is not loaded first. */
    append_to_list("ASAN_OPTIONS", "verify_asan_link_order=0");
}
