/*
 * chunks.c: cuts values into the tuples of a TOAST table, gives them OIDs, and indexes them.
 * Compare toast_save_datum().
 *
 * Chunks go through a page builder of their own, unless the table is logically decoded.  Decoding
 * must not stream a transaction between a chunk and its row, and knows a chunk only by a flag that
 * single inserts have.  It also forgets all chunks at the end of the next insert into another
 * table. So there, chunks wait until the pages with their rows are about to be written, and then go
 * in through heap_insert().
 *
 * The indexes are open only while they are in use, as in the server, so that a trigger may REINDEX.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/table.h"
#include "access/toast_internals.h"
#include "catalog/catalog.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "server/compat/version.h"
#include "server/heap/chunks.h"
#include "server/runtime/fault.h"

/* One search of the index shows which of this many OIDs are unused. */
#define OIDS_PER_SEARCH 4096

/* How many chunks that were inserted singly are indexed at a time. */
#define CHUNKS_PER_INDEXING 256

/* A packed chunk, up to its data.  A TOAST table's bytea is PLAIN, so it has the long header. */
typedef struct chunk_header
{
    uint16 length; /* this and the next three are an xl_multi_insert_tuple */
    uint16 infomask2;
    uint16 infomask;
    uint8 data_offset;
    uint8 padding;
    Oid chunk_id;
    int32 chunk_seq;
    uint32 varlena_header; /* as SET_VARSIZE() writes it */
} chunk_header;

StaticAssertDecl(offsetof(chunk_header, padding) == HAUL_PACKED_HEADER &&
                     offsetof(chunk_header, chunk_id) == HAUL_PACKED_HEADER + 1 &&
                     MAXALIGN(SizeofHeapTupleHeader) == HAUL_TUPLE_HEADER + 1,
                 "a chunk_header starts a packed tuple");

struct haul_chunk_writer
{
    Relation toast;
    haul_page_builder builder; /* under logical decoding, only its queue is used */
    bool is_decoded;
    bool is_frozen;

    /* No chunk had an OID from next_oid up to unused_end when the index was last searched. */
    Oid next_oid;
    Oid unused_end;
};

/* The indexes of a TOAST table.  It has a second one during REINDEX CONCURRENTLY. */
typedef struct toast_indexes
{
    Relation *all;
    int count;
    Relation valid;
} toast_indexes;

static toast_indexes
open_indexes(const haul_chunk_writer *writer)
{
    toast_indexes indexes;
    int valid = toast_open_indexes(writer->toast, RowExclusiveLock, &indexes.all, &indexes.count);

    indexes.valid = indexes.all[valid];
    return indexes;
}

/* ---- Index entries ---- */

static void
insert_entries(Relation index, Relation toast, haul_stored_rows chunks)
{
    for (size_t i = 0; i < chunks.tuples.count; i++)
    {
        const bool nulls[2] = {false};
        ItemPointerData tid = ((const ItemPointerData *) chunks.tids)[i];
        chunk_header header;

        memcpy(&header, chunks.tuples.bytes + chunks.tuples.starts[i], sizeof(header));
        index_insert(
            index, (Datum[]){ObjectIdGetDatum(header.chunk_id), Int32GetDatum(header.chunk_seq)},
            (bool *) nulls, &tid, toast,
            index->rd_index->indisunique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, NULL);
    }
}

/* Indexes chunks that are in the heap.  This is the builder's callback. */
static void
index_chunks(void *self, haul_stored_rows chunks)
{
    haul_chunk_writer *writer = self;
    toast_indexes indexes = open_indexes(writer);

    HAUL_FAULT_POINT("chunks_written");
    for (int i = 0; i < indexes.count; i++)
        if (indexes.all[i]->rd_index->indisready)
            insert_entries(indexes.all[i], writer->toast, chunks);
    toast_close_indexes(indexes.all, indexes.count, NoLock);
}

/* ---- OIDs ---- */

/* Returns the least OID from `first` up to `end` that a chunk has, live or dead; or else `end`. */
static Oid
find_used_oid(Relation toast, Relation index, Oid first, Oid end)
{
    ScanKeyData keys[2];
    SysScanDesc scan;
    HeapTuple chunk;
    bool is_null;

    ScanKeyInit(&keys[0], 1, BTGreaterEqualStrategyNumber, F_OIDGE, ObjectIdGetDatum(first));
    ScanKeyInit(&keys[1], 1, BTLessStrategyNumber, F_OIDLT, ObjectIdGetDatum(end));
    scan = systable_beginscan_ordered(toast, index, SnapshotAny, lengthof(keys), keys);
    chunk = systable_getnext_ordered(scan, ForwardScanDirection);
    if (chunk != NULL)
        end = DatumGetObjectId(fastgetattr(chunk, 1, RelationGetDescr(toast), &is_null));
    systable_endscan_ordered(scan);
    return end;
}

/*
 * Draws an OID that no value in the table has, as GetNewOidWithIndex() does with a search for each.
 * Other sessions draw from the same counter, so none can take an OID that this one is yet to get,
 * unless the counter goes all the way round.  The unique index is the last defence against that, as
 * it is in the server.
 */
static Oid
draw_oid(haul_chunk_writer *writer)
{
    Oid oid = GetNewObjectId();

    if (oid < writer->next_oid || oid >= writer->unused_end)
    {
        toast_indexes indexes = open_indexes(writer);

        writer->unused_end = find_used_oid(writer->toast, indexes.valid, oid,
                                           oid + Min(OIDS_PER_SEARCH, OID_MAX - oid));
        if (writer->unused_end == oid)
            writer->unused_end = oid =
                GetNewOidWithIndex(writer->toast, RelationGetRelid(indexes.valid), 1);
        toast_close_indexes(indexes.all, indexes.count, NoLock);
    }
    writer->next_oid = oid;
    return oid;
}

/* ---- Taking values ---- */

haul_chunk_writer *
haul_chunk_writer_begin(haul_store_shared *shared, Relation table, int options, haul_step *step)
{
    haul_chunk_writer *writer = palloc0(sizeof(*writer));

    writer->toast = table_open(table->rd_rel->reltoastrelid, RowExclusiveLock);
    writer->is_decoded = RelationIsLogicallyLogged(writer->toast);
    writer->is_frozen = (options & HEAP_INSERT_FROZEN) != 0;
    Assert(writer->toast->rd_tableam == GetHeapamTableAmRoutine());
    haul_builder_begin(&writer->builder, shared, writer->toast, options, step,
                       (haul_builder_owner){.stored_rows = index_chunks, .self = writer});
    return writer;
}

size_t
haul_chunk_writer_bytes(const haul_chunk_writer *writer)
{
    return haul_tuple_queue_bytes(&writer->builder.queue);
}

/* Packs one chunk onto the queue, with its row's number in place of a line. */
static void
queue_chunk(haul_chunk_writer *writer, Oid oid, int32 sequence, const char *data, size_t length,
            uint64 number)
{
    size_t size = sizeof(chunk_header) + length;
    char *to = haul_tuple_queue_reserve(&writer->builder.queue, 1, size + 1);
    chunk_header header = {.length = (uint16) (size - HAUL_PACKED_HEADER),
                           .infomask2 = 3,
                           .infomask = HEAP_HASVARWIDTH | HEAP_XMAX_INVALID |
                                       (writer->is_frozen ? HEAP_XMIN_FROZEN : 0),
                           .data_offset = MAXALIGN(SizeofHeapTupleHeader),
                           .chunk_id = oid,
                           .chunk_seq = sequence,
                           .varlena_header = (uint32) (VARHDRSZ + length) << 2};

    memcpy(to, &header, sizeof(header));
    memmove(to + sizeof(header), data, length); /* a memcpy would be inlined, and slower */
    to[size] = 0;
    haul_tuple_queue_push(&writer->builder.queue, SHORTALIGN(size), number);
}

void
haul_chunk_writer_add(haul_chunk_writer *writer, const haul_toasted_row *row, uint64 number)
{
    for (const haul_moved_value *value = row->moved; value < row->moved + row->moved_count; value++)
    {
        Oid oid = draw_oid(writer);
        int32 sequence = 0;

        memcpy(VARDATA_EXTERNAL(value->pointer) + offsetof(varatt_external, va_valueid), &oid,
               sizeof(oid));
        for (size_t done = 0; done < value->length; done += TOAST_MAX_CHUNK_SIZE)
        {
            queue_chunk(writer, oid, sequence++, value->data + done,
                        Min(value->length - done, TOAST_MAX_CHUNK_SIZE), number);
            if (!writer->is_decoded)
                haul_builder_write_if_full(&writer->builder);
        }
    }
}

/* ---- Writing chunks ---- */

/* Has the server insert one chunk, and returns its TID. */
static ItemPointerData
insert_chunk(const haul_existing_pages *pages, const char *packed)
{
    const haul_stamp no_stamp = {0};
    PGAlignedBlock copy;
    HeapTupleData tuple = {.t_len = (uint32) haul_packed_tuple_length(packed),
                           .t_data = (HeapTupleHeader) copy.data};

    CHECK_FOR_INTERRUPTS();
    haul_unpack(copy.data, packed, &no_stamp, InvalidOffsetNumber);
    heap_insert(pages->table, &tuple, pages->command, pages->options, NULL);
    return tuple.t_self;
}

/* Inserts the chunks of the rows before `end` one by one, for logical decoding. */
static void
insert_singly(haul_chunk_writer *writer, uint64 end)
{
    haul_tuple_queue *queue = &writer->builder.queue;
    haul_timer timer = haul_step_start(writer->builder.step);
    size_t done = 0;

    while (done < queue->count && queue->lines[done] < end)
    {
        haul_tuple_run chunks = haul_tuple_queue_from(queue, done);
        ItemPointerData tids[CHUNKS_PER_INDEXING];
        size_t count = 0;

        for (; count < Min(chunks.count, lengthof(tids)) && queue->lines[done + count] < end;
             count++)
            tids[count] =
                insert_chunk(&writer->builder.existing, chunks.bytes + chunks.starts[count]);
        chunks.count = count;
        index_chunks(writer, (haul_stored_rows){chunks, (const haul_tid *) tids});
        done += count;
    }
    haul_tuple_queue_drop(queue, done);
    haul_step_stop(timer);
}

void
haul_chunk_writer_write(haul_chunk_writer *writer, uint64 end)
{
    if (writer->is_decoded)
        insert_singly(writer, end);
    else if (writer->builder.queue.count > 0 && writer->builder.queue.lines[0] < end)
        haul_builder_flush(&writer->builder);
}

void
haul_chunk_writer_end(haul_chunk_writer *writer)
{
    haul_builder_end(&writer->builder);
    table_close(writer->toast, NoLock);
}
