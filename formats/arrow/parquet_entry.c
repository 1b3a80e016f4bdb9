/*
 * parquet_entry.c: the plug-in for Apache Parquet.
 */
#include "plugin.h"

static const char *const codecs[] = {"snappy", "none", "gzip", "zstd", "lz4", "brotli", NULL};

const arrow_variant arrow_this_variant = {
    .name = "parquet",
    .title = "Parquet",
    .codecs = codecs,
    .row_group_rows = 1 << 20,
    .is_parquet = true,
};

/*
 * A file starts with PAR1, or PARE if encrypted.  Text can too, but without a control character
 * soon after; 0x15 is how Thrift starts a page's header.
 */
bool
arrow_recognize(const char *data, size_t length)
{
    if (length < 8 || (memcmp(data, "PAR1", 4) != 0 && memcmp(data, "PARE", 4) != 0))
        return false;
    for (size_t i = 4; i < 8; i++)
        if ((unsigned char) data[i] < '\t' || data[i] == '\x15')
            return true;
    return false;
}

const haul_format *
haul_format_entry(void)
{
    static const char *const write_options[] = {"codec", "row_group_size", NULL};
    static const char *const suffixes[] = {".parquet", NULL};
    static const haul_format format = {
        .version = HAUL_FORMAT_VERSION,
        .name = "parquet",
        .description = "Apache Parquet",
        .flags = HAUL_FORMAT_UTF8 | HAUL_FORMAT_BY_NAME,
        .write_options = write_options,
        .suffixes = suffixes,
        .reader = &arrow_reader,
        .writer = &arrow_writer,
    };

    return &format;
}
