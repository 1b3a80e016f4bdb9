/*
 * fuzz_kernels.c: every kernel must find what the scalar one does, whatever its padding holds.
 * The first byte chooses the syntax, and the second where the scan is interrupted.
 */
#include "fuzz.h"

#include <stdlib.h>

static haul_scan
scan_in_two(const haul_kernel *kernel, const haul_syntax *syntax, const char *text, size_t border,
            size_t size)
{
    haul_scan scan = {.separators = calloc(size + HAUL_PADDING, sizeof(uint32_t)),
                      .marks = calloc(size + HAUL_PADDING, sizeof(uint32_t)),
                      .stray = SIZE_MAX};

    FUZZ_CHECK(scan.separators != NULL && scan.marks != NULL);
    kernel->host.scan(syntax, text, 0, border, &scan);
    kernel->host.scan(syntax, text, border, size, &scan);
    return scan;
}

static void
compare_and_free(haul_scan a, haul_scan b)
{
    FUZZ_CHECK(a.separator_count == b.separator_count && a.mark_count == b.mark_count);
    FUZZ_CHECK(memcmp(a.separators, b.separators, a.separator_count * sizeof(uint32_t)) == 0);
    FUZZ_CHECK(memcmp(a.marks, b.marks, a.mark_count * sizeof(uint32_t)) == 0);
    FUZZ_CHECK(a.lines == b.lines && a.stray == b.stray);
    FUZZ_CHECK(a.in_quotes == b.in_quotes && a.escaped == b.escaped && a.after_cr == b.after_cr);
    free(a.separators);
    free(a.marks);
    free(b.separators);
    free(b.marks);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const haul_kernel *scalar = haul_kernel_find("scalar");
    uint8_t choice = fuzz_take(&data, &size);
    size_t wanted_border = fuzz_take(&data, &size);
    char delimiter = ",\t\xE9\n"[choice >> 6];
    haul_syntax syntax = {(unsigned char) delimiter, choice & 1 ? '"' : HAUL_NO_BYTE,
                          choice & 2 ? '\\' : HAUL_NO_BYTE, (choice & 4) != 0};
    char *plain = fuzz_padded(data, size, 'x');
    char *text = fuzz_padded(data, size, "\n\r\"\\,\x80\xF0"[choice >> 3 & 7]);

    for (const haul_kernel *const *next = haul_kernels; *next != NULL; next++)
    {
        const haul_kernel *kernel = *next;

        if (!kernel->supported())
            continue;
        compare_and_free(scan_in_two(kernel, &syntax, text, haul_min(wanted_border, size), size),
                         scan_in_two(scalar, &syntax, plain, 0, size));
        FUZZ_CHECK(kernel->host.whole_lines(&syntax, text, size) ==
                   scalar->host.whole_lines(&syntax, plain, size));
        FUZZ_CHECK(kernel->host.find(text, size, '"', delimiter, choice) ==
                   scalar->host.find(plain, size, '"', delimiter, choice));
        FUZZ_CHECK(kernel->host.valid_utf8(text, size) == scalar->host.valid_utf8(plain, size));
        FUZZ_CHECK(kernel->without_nul(text, size) == scalar->without_nul(plain, size));
        FUZZ_CHECK(kernel->ascii(text, size) == scalar->ascii(plain, size));
    }
    free(plain);
    free(text);
    return 0;
}
