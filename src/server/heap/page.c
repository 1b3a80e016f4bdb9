/*
 * page.c: the one place where pg_haul changes a heap page, or logs one.
 *
 * It only ever fills a page that is still all zeros, and logs the record that heap_multi_insert
 * logs for an empty page.  Such a record needs no image of the page and clears no visibility bit,
 * and recovery, standbys, backups and logical decoding all know it.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/htup_details.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "server/compat/heap.h"
#include "server/heap/page.h"
#include "server/runtime/fault.h"

StaticAssertDecl(HAUL_TUPLE_HEADER == SizeofHeapTupleHeader &&
                     HAUL_TUPLE_STAMP == offsetof(HeapTupleHeaderData, t_infomask2) &&
                     HAUL_TUPLE_ALIGN == MAXIMUM_ALIGNOF && HAUL_TUPLE_HAS_NULL == HEAP_HASNULL &&
                     HAUL_TUPLE_HAS_VARWIDTH == HEAP_HASVARWIDTH,
                 "the core lays out tuples as the server does");
StaticAssertDecl(HAUL_PAGE_HEADER == SizeOfPageHeaderData &&
                     HAUL_LINE_POINTER == sizeof(ItemIdData) && LP_NORMAL == 1,
                 "the core lays out pages as the server does");
StaticAssertDecl(HAUL_PACKED_HEADER == SizeOfMultiInsertTuple &&
                     offsetof(xl_multi_insert_tuple, t_infomask2) == 2 &&
                     offsetof(xl_multi_insert_tuple, t_infomask) == 4 &&
                     offsetof(xl_multi_insert_tuple, t_hoff) == 6 && ALIGNOF_SHORT == 2,
                 "the core packs tuples as a multi-insert record does");

/* Makes a heap page of zeroed memory and the tuples.  PageInit() would clear the page once more. */
static void
fill_page(Page page, haul_tuple_run tuples, const haul_stamp *stamp, bool frozen)
{
    PageHeader header = (PageHeader) page;

    header->pd_lower = (LocationIndex) (SizeOfPageHeaderData + tuples.count * sizeof(ItemIdData));
    header->pd_upper = (LocationIndex) haul_page_fill(page, BLCKSZ, tuples, stamp);
    header->pd_special = BLCKSZ;
    PageSetPageSizeAndVersion(page, BLCKSZ, PG_PAGE_LAYOUT_VERSION);
    if (frozen)
        PageSetAllVisible(page);
    else if (HAUL_INSERTS_MAKE_PRUNABLE)
        PageSetPrunable(page, stamp->transaction);
    Assert(header->pd_lower <= header->pd_upper && header->pd_upper == MAXALIGN(header->pd_upper));
}

/*
 * Writes heap_multi_insert()'s WAL record for a new page.  The packed tuples are its body.  `map`
 * is the page of the visibility map that the record changes too, or InvalidBuffer.
 */
static void
log_page(Buffer buffer, Buffer map, haul_tuple_run tuples, uint8 flags)
{
    const char *first = tuples.bytes + tuples.starts[0];
    const char *last = tuples.bytes + tuples.starts[tuples.count - 1];
    xl_heap_multi_insert record;
    uint8 buffer_flags = REGBUF_STANDARD | REGBUF_WILL_INIT;
    XLogRecPtr end;

    memset(&record, 0, sizeof(record));
    record.flags = flags;
    record.ntuples = (uint16) tuples.count;
    Assert(last + haul_packed_length(last) - first <= BLCKSZ);
    if (flags & XLH_INSERT_CONTAINS_NEW_TUPLE)
        buffer_flags |= REGBUF_KEEP_DATA;

    XLogBeginInsert();
    XLogRegisterData((char *) &record, SizeOfHeapMultiInsert);
    XLogRegisterBuffer(0, buffer, buffer_flags);
    XLogRegisterBufData(0, unconstify(char *, first),
                        (uint16) (last + haul_packed_length(last) - first));
    if (map != InvalidBuffer)
        XLogRegisterBuffer(1, map, 0);
    XLogSetRecordFlags(XLOG_INCLUDE_ORIGIN);
    end = XLogInsert(RM_HEAP2_ID, XLOG_HEAP2_MULTI_INSERT | XLOG_HEAP_INIT_PAGE);

    PageSetLSN(BufferGetPage(buffer), end);
    if (map != InvalidBuffer)
        PageSetLSN(BufferGetPage(map), end);
}

bool
haul_write_page(haul_page_writer *writer, Buffer buffer, haul_tuple_run tuples, bool ends_batch)
{
    Relation table = writer->table;
    Page page = BufferGetPage(buffer);
    haul_stamp stamp = {GetCurrentTransactionId(), writer->command, BufferGetBlockNumber(buffer)};
    uint8 flags = (ends_batch ? XLH_INSERT_LAST_IN_MULTI : 0) |
                  (writer->frozen ? XLH_INSERT_ALL_FROZEN_SET : 0) |
                  (RelationIsLogicallyLogged(table) ? XLH_INSERT_CONTAINS_NEW_TUPLE : 0);
    bool logs_map = HAUL_INSERT_RECORD_SETS_MAP && writer->frozen;

    Assert(tuples.count > 0 && tuples.count <= MaxHeapTuplesPerPage);
    Assert(tuples.count == haul_tuple_run_fit(tuples, BLCKSZ - SizeOfPageHeaderData));
    Assert(CritSectionCount == 0);
    if (writer->frozen)
        visibilitymap_pin(table, stamp.block, &writer->map);

    /*
     * An inserter that finds no room elsewhere tries the table's last block, and VACUUM offers any
     * zeroed one through the free space map.  A pin stops neither.  Even if the page is only
     * initialised and empty, it may have been marked all-visible since.
     */
    LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
    if (!PageIsNew(page))
    {
        LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
        return false;
    }

    if (logs_map)
        LockBuffer(writer->map, BUFFER_LOCK_EXCLUSIVE);
    START_CRIT_SECTION();
    fill_page(page, tuples, &stamp, writer->frozen);
    MarkBufferDirty(buffer);
    if (logs_map)
        haul_set_frozen_bits(table, buffer, writer->map);
    HAUL_FAULT_POINT("page_filled");
    if (RelationNeedsWAL(table))
        log_page(buffer, logs_map ? writer->map : InvalidBuffer, tuples, flags);
    END_CRIT_SECTION();
    writer->free_space = PageGetFreeSpace(page);

    if (logs_map)
        LockBuffer(writer->map, BUFFER_LOCK_UNLOCK);
    else if (writer->frozen)
        haul_set_frozen_bits(table, buffer, writer->map);
    LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
    return true;
}
