/*
 * kernel.c: the list of kernels, and the choice among them.
 */
#include "core/scan/kernel.h"

const haul_kernel *const haul_kernels[] = {
#ifdef __x86_64__
    &haul_kernel_avx512, &haul_kernel_avx2,
#endif
#ifdef __aarch64__
    &haul_kernel_neon,
#endif
    &haul_kernel_scalar, NULL,
};

const haul_kernel *
haul_kernel_find(const char *name)
{
    bool any = strcmp(name, "auto") == 0;

    for (const haul_kernel *const *kernel = haul_kernels; *kernel != NULL; kernel++)
        if ((any || strcmp(name, (*kernel)->name) == 0) && (*kernel)->supported())
            return *kernel;
    return NULL;
}
