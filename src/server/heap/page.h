/*
 * page.h: puts a page's worth of tuples on a new block, and logs it.
 */
#ifndef HAUL_SERVER_HEAP_PAGE_H
#define HAUL_SERVER_HEAP_PAGE_H

#include "storage/buf.h"
#include "utils/relcache.h"

#include "core/tuple/packed.h"

typedef struct haul_page_writer
{
    Relation table;
    CommandId command;
    bool frozen;
    size_t free_space; /* on the page last written */
    Buffer map;        /* a pinned page of the visibility map, if valid; the caller releases it */
} haul_page_writer;

/*
 * Fills a block that was just added, unless another backend has started to use it, and says
 * whether it did.  The buffer is pinned and not locked, before and after.
 *
 * ends_batch tells logical decoding to forget the TOAST chunks it has seen.  It must be false while
 * a row whose chunks are written is still to come, and true for the last page before any other
 * insert or the end of the statement.
 */
bool haul_write_page(haul_page_writer *writer, Buffer buffer, haul_tuple_run tuples,
                     bool ends_batch);

#endif
