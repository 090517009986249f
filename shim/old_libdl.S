/*
 * What the shim takes from libdl, which glibc 2.34 merged into libc, as glibc 2.28 has it. This is
 * made into an import library, which only the linker sees. Linked with that, the shim asks for this
 * file and these versions, which every later glibc still provides.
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

import GLIBC_2.2.5, dladdr, dlerror, dlvsym
import GLIBC_2.3.3, dladdr1, dlinfo

.section .note.GNU-stack, "", %progbits
