/*
 * fuzz_csv.c: CSV, in and out.  The first byte chooses columns and options.
 */
#include "fuzz.h"

#include "core/format/builtin.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const bool first_two[] = {true, true, false, false};
    static const bool every_other[] = {true, false, true, false};
    uint8_t choice = fuzz_take(&data, &size);
    const haul_option options[] = {{"escape", choice & 4 ? "\\" : "\""},
                                   {"null", choice & 8 ? "N" : ""},
                                   {"header", choice & 16 ? "true" : "false"},
                                   {"end_marker", "true"},
                                   {"default", "D"},
                                   {"force_null", NULL, first_two},
                                   {"force_not_null", NULL, every_other}};
    haul_setup setup = fuzz_text_table(1 + choice % 4, options, 3 + (choice >> 5) % 5U);

    fuzz_reader(&haul_csv_reader, setup, data, size);

    /* The later options change what a value means. */
    setup.option_count = haul_min(setup.option_count, 4);
    fuzz_writer(&haul_csv_format, setup, data, size);
    return 0;
}
