/*
 * fuzz_text.c: COPY's text format, in and out.  The first byte chooses columns and options.
 */
#include "fuzz.h"

#include "core/format/builtin.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t choice = fuzz_take(&data, &size);
    const haul_option options[] = {{"delimiter", choice & 4 ? "|" : "\t"},
                                   {"header", choice & 16 ? "true" : "false"},
                                   {"null", choice & 8 ? "" : "\\N"},
                                   {"default", "\\D"}};
    haul_setup setup = fuzz_text_table(1 + choice % 4, options, choice & 32 ? 4 : 3);

    fuzz_reader(&haul_text_reader, setup, data, size);

    /* The later options change what a value means. */
    setup.option_count = 2;
    fuzz_writer(&haul_text_format, setup, data, size);
    return 0;
}
