/*
 * kernel.h: the searches that look at every byte of the input; and an overview of scan/.
 *
 * A kernel is one build of those searches for one instruction set.  algorithms.h has the scanner,
 * and searches.h the rest, written once over a few primitives that turn 64 bytes into a 64-bit
 * mask.  Each of avx512.c, avx2.c, neon.c and scalar.c defines the primitives and includes
 * algorithms.h; the last two take some from portable.h.  kernel.c picks the best kernel that the
 * processor can run.  Formats reach the kernel through haul_host.
 *
 * Kernels keep no state, so any thread may call them, and all give the same results.  They read
 * whole 64-byte blocks, so their input must be followed by HAUL_PADDING.
 */
#ifndef HAUL_KERNEL_H
#define HAUL_KERNEL_H

#include "core/base.h"

typedef struct haul_kernel
{
    const char *name;
    bool (*supported)(void); /* whether this processor can run the kernel */
    haul_host host;          /* what formats get */

    /* The length of the longest prefix that has no NUL; and of one that is also all ASCII. */
    size_t (*without_nul)(const char *data, size_t length);
    size_t (*ascii)(const char *data, size_t length);
} haul_kernel;

/* The kernels in this build, best first, ending with NULL.  The scalar one runs anywhere. */
extern const haul_kernel *const haul_kernels[];

/* The kernel of that name or, for "auto", the best one; NULL if this machine cannot run it. */
const haul_kernel *haul_kernel_find(const char *name);

/* The rest is for the kernels themselves. */

extern const haul_kernel haul_kernel_scalar, haul_kernel_avx2, haul_kernel_avx512, haul_kernel_neon;

/* The functions between these two are compiled for the named instruction sets. */
#define HAUL_PRAGMA(words) _Pragma(#words)
#ifdef __clang__
#define HAUL_TARGET_BEGIN(sets)                                                                    \
    HAUL_PRAGMA(clang attribute push(__attribute__((target(sets))), apply_to = function))
#define HAUL_TARGET_END HAUL_PRAGMA(clang attribute pop)
#else
#define HAUL_TARGET_BEGIN(sets) HAUL_PRAGMA(GCC push_options) HAUL_PRAGMA(GCC target(sets))
#define HAUL_TARGET_END HAUL_PRAGMA(GCC pop_options)
#endif

#endif
