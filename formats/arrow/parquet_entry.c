/*
 * parquet_entry.c: the entry point of the plug-in for Apache Parquet.
 */
#include "plugin.h"

const haul_format *
haul_format_entry(void)
{
    static const char *const write_options[] = {"codec", "row_group_size", NULL};
    static const char *const suffixes[] = {".parquet", NULL};
    static const haul_format format = {
        .version = HAUL_FORMAT_VERSION,
        .name = "parquet",
        .description = "Apache Parquet",
        .flags = HAUL_FORMAT_UTF8 | HAUL_FORMAT_BY_NAME | HAUL_FORMAT_SHOWS_BAD_ROWS |
                 HAUL_FORMAT_RANGES,
        .write_options = write_options,
        .suffixes = suffixes,
        .reader = &arrow_reader,
        .writer = &arrow_writer,
    };

    return &format;
}
