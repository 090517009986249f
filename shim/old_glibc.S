/*
 * What the shim takes from the libraries that glibc 2.34 merged into libc, as glibc 2.28 has it.
 * Each part is made into an import library, which only the linker sees. Linked with those, the shim
 * asks for these files and versions, which every later glibc still provides.
 *
 * Naming the old versions in the sources would not do: the shim would ask libc.so.6 for them, and
 * a loader before glibc 2.30 insists on the file too.
 */
.macro import version, names:vararg
.irp name, \names
    .globl import_\name
    .type import_\name, %function
import_\name:
    nop
#if defined(__aarch64__) /* glibc came to it after all of these versions */
    .symver import_\name, \name@@GLIBC_2.17
#else
    .symver import_\name, \name@@\version
#endif
.endr
.endm

#if defined(PART_libdl)
import GLIBC_2.2.5, dladdr, dlclose, dlerror, dlsym, dlvsym
import GLIBC_2.3.3, dladdr1, dlinfo
#elif defined(PART_libpthread)
import GLIBC_2.2.5, pthread_attr_setstacksize, pthread_create, pthread_detach, pthread_key_create
import GLIBC_2.2.5, pthread_mutex_trylock, pthread_mutexattr_init, pthread_mutexattr_setpshared
import GLIBC_2.2.5, pthread_setspecific, pthread_sigmask, pthread_testcancel, sem_getvalue
import GLIBC_2.12, pthread_mutexattr_setrobust
#elif defined(PART_librt)
/* Nothing is imported, but the hooks for AIO and message queues must find their functions there. */
#endif

.section .note.GNU-stack, "", %progbits
