/*
 * parquet_variant.c: what the shared code needs to know about Parquet.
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
