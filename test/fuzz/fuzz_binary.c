/*
 * fuzz_binary.c: COPY's binary format, in and out.  The first byte chooses the columns.
 */
#include "fuzz.h"

#include "core/format/builtin.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t choice = fuzz_take(&data, &size);

    fuzz_reader(&haul_binary_reader, fuzz_text_table(1 + choice % 4, NULL, 0), data, size);
    fuzz_writer(&haul_binary_format, fuzz_text_table(1 + choice % 4, NULL, 0), data, size);
    return 0;
}
