/*
 * fuzz_text.c: the reader of COPY's text format.  The first byte chooses columns and options.
 */
#include "fuzz.h"

#include "core/format/builtin.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t choice = fuzz_take(&data, &size);
    const haul_option options[] = {{"delimiter", choice & 4 ? "|" : "\t"},
                                   {"null", choice & 8 ? "" : "\\N"},
                                   {"header", choice & 16 ? "true" : "false"},
                                   {"default", "\\D"}};

    fuzz_reader_of_text(&haul_text_reader, 1 + choice % 4, options, choice & 32 ? 4 : 3, data,
                        size);
    return 0;
}
