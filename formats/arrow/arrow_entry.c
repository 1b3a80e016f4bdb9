/*
 * arrow_entry.c: the plug-in for Apache Arrow's IPC files and streams.
 */
#include "plugin.h"

static const char *const codecs[] = {"none", "zstd", "lz4", NULL};

const arrow_variant arrow_this_variant = {
    .name = "arrow",
    .title = "Arrow",
    .codecs = codecs,
    .row_group_rows = 1 << 16,
};

/* A file has a signature.  A stream starts with a marker and a length that is a multiple of 8. */
bool
arrow_recognize(const char *data, size_t length)
{
    return length >= 8 &&
           (memcmp(data, "ARROW1\0", 8) == 0 ||
            (memcmp(data, "\xff\xff\xff\xff", 4) == 0 && data[4] % 8 == 0 && data[7] == 0));
}

const haul_format *
haul_format_entry(void)
{
    static const char *const write_options[] = {"codec", "row_group_size", "layout", NULL};
    static const char *const suffixes[] = {".arrow", ".feather", NULL};
    static const haul_format format = {
        .version = HAUL_FORMAT_VERSION,
        .name = "arrow",
        .description = "Apache Arrow IPC, file or stream",
        .flags = HAUL_FORMAT_UTF8 | HAUL_FORMAT_BY_NAME,
        .write_options = write_options,
        .suffixes = suffixes,
        .reader = &arrow_reader,
        .writer = &arrow_writer,
    };

    return &format;
}
