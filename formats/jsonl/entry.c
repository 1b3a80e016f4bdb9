/*
 * entry.c: the entry point of the JSON Lines plug-in.
 */
#include "jsonl.h"

const haul_format *
haul_format_entry(void)
{
    static const char *const read_options[] = {"whole_line", "unknown_keys", "missing_keys",
                                               "force_null", NULL};
    static const char *const write_options[] = {"whole_line", NULL};
    static const char *const suffixes[] = {".jsonl", ".ndjson", NULL};
    static const haul_format format = {
        .version = HAUL_FORMAT_VERSION,
        .name = "jsonl",
        .description = "JSON Lines: one object on each line",
        .flags = HAUL_FORMAT_UTF8 | HAUL_FORMAT_BY_NAME,
        .read_options = read_options,
        .write_options = write_options,
        .suffixes = suffixes,
        .reader = &jsonl_reader,
        .writer = &jsonl_writer,
    };

    return &format;
}
