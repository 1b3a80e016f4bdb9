/*
 * kernel.c: the list of kernels, and the byte-by-byte search that they share for a fault in UTF-8.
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

static bool
is_continuation(uint8_t byte)
{
    return (byte & 0xC0) == 0x80;
}

/* The length of the character at the start of bytes, or 0 if it is NUL, malformed or cut short. */
static size_t
character_length(const uint8_t *bytes, size_t available)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length;
    uint32_t code;

    if (bytes[0] < 0x80)
        return bytes[0] != 0;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    length = 2 + (size_t) (bytes[0] >= 0xE0) + (size_t) (bytes[0] >= 0xF0);
    if (length > available)
        return 0;

    code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++)
    {
        if (!is_continuation(bytes[i]))
            return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    if (code < smallest[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        return 0;
    return length;
}

size_t
haul_utf8_first_fault(const char *data, size_t length, size_t from)
{
    const uint8_t *bytes = (const uint8_t *) data;
    size_t at = from > 0 ? from - 1 : 0;

    while (at > 0 && is_continuation(bytes[at]))
        at--;
    while (at < length)
    {
        size_t step = character_length(bytes + at, length - at);

        if (step == 0)
            break;
        at += step;
    }
    return at;
}
