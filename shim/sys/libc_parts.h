/*
 * Before glibc 2.34, libpthread and librt are files of their own. The shim is not linked with them:
 * a later glibc would load them too, as empty files, and each makes every fork and exec slower.
 */
#pragma once

/* Loads both where glibc has them apart, for the shim's own calls and for those that it hooks. */
void libc_parts_load(void);
