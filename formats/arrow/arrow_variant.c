/*
 * arrow_variant.c: what the shared code needs to know about Arrow IPC.
 */
#include "plugin.h"

static const char *const codecs[] = {"none", "zstd", "lz4", NULL};

const arrow_variant arrow_this_variant = {
    .name = "arrow",
    .title = "Arrow",
    .codecs = codecs,
    .row_group_rows = 1 << 16,
};

/*
 * An IPC file starts with "ARROW1".  A stream starts with four bytes of 0xFF, and then a length
 * that is a multiple of 8.
 */
bool
arrow_recognize(const char *data, size_t length)
{
    return length >= 8 &&
           (memcmp(data, "ARROW1\0", 8) == 0 ||
            (memcmp(data, "\xff\xff\xff\xff", 4) == 0 && data[4] % 8 == 0 && data[7] == 0));
}
