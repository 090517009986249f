/* For a program that links neither libpthread nor librt: it loads them and calls what is hooked. */
#include <aio.h>
#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#define LOADED(name) ((__typeof__(&(name)))dlsym(RTLD_DEFAULT, #name))

__attribute__((constructor)) static void load_and_call(void)
{
    int ends[2];
    sem_t semaphore;
    if (!dlopen("librt.so.1", RTLD_NOW | RTLD_GLOBAL) || pipe(ends))
        abort();
    static struct aiocb request = {.aio_buf = "x", .aio_nbytes = 1};
    request.aio_fildes = ends[1];
    if (LOADED(sem_init)(&semaphore, 0, 0) || LOADED(sem_post)(&semaphore) ||
        LOADED(sem_wait)(&semaphore) || LOADED(aio_write)(&request) ||
        read(ends[0], &(char){0}, 1) != 1)
        abort();
}
