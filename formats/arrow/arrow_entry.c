/*
 * arrow_entry.c: the entry point of the plug-in for Apache Arrow's IPC files and streams.
 */
#include "plugin.h"

const haul_format *
haul_format_entry(void)
{
    static const char *const write_options[] = {"codec", "row_group_size", "layout", NULL};
    static const char *const suffixes[] = {".arrow", ".feather", NULL};
    static const haul_format format = {
        .version = HAUL_FORMAT_VERSION,
        .name = "arrow",
        .description = "Apache Arrow IPC, file or stream",
        .flags = HAUL_FORMAT_UTF8 | HAUL_FORMAT_BY_NAME | HAUL_FORMAT_SHOWS_BAD_ROWS |
                 HAUL_FORMAT_RANGES,
        .write_options = write_options,
        .suffixes = suffixes,
        .reader = &arrow_reader,
        .writer = &arrow_writer,
    };

    return &format;
}
