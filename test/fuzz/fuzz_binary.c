/*
 * fuzz_binary.c: the reader of COPY's binary format.  The first byte chooses the columns.
 */
#include "fuzz.h"

#include "core/format/builtin.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t choice = fuzz_take(&data, &size);

    fuzz_reader_of_text(&haul_binary_reader, 1 + choice % 4, NULL, 0, data, size);
    return 0;
}
