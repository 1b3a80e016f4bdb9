/*
 * fetch.c: reads out-of-line values through one scan of the TOAST index.  Compare
 * heap_fetch_toast_slice(), which opens the relations and descends the index for every value.
 *
 * Rows that were inserted in order have ascending value OIDs, so the scan usually stands just
 * before the next value's chunks.  It starts anew only when it does not.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/toast_internals.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"

#include "server/compat/heap.h"
#include "server/compat/index.h"
#include "server/copy/to/fetch.h"
#include "server/runtime/errors.h"

/* The most that is fetched for one row, once decompressed.  The server fetches the rest singly. */
#define MOST_ROW_BYTES ((size_t) 8 << 20)

/* A value whose OID is this little above the last one's is taken to follow it in the index. */
#define NEAR_OIDS 1024

/* How many chunks of other values the scan passes over, before it descends the index instead. */
#define MOST_SKIPPED_CHUNKS 8

/* A TOAST pointer of the current tuple. */
typedef struct wanted_value
{
    varatt_external pointer;
    int column;
} wanted_value;

struct haul_fetcher
{
    const haul_write_plan *plan;
    Oid toast_id;
    haul_deformer *deformer; /* for one tuple */
    wanted_value *wanted;
    Oid last_oid;
    SnapshotData snapshot;

    /* These are set unless the fetcher is paused. */
    Relation toast;
    Relation *indexes;
    int index_count;
    IndexScanDesc scan;
    TupleTableSlot *chunk;
    bool scan_goes_on; /* it is not limited to one value, and has not ended */
};

haul_fetcher *
haul_fetcher_create(Relation table, const haul_write_plan *plan)
{
    haul_fetcher *fetcher = palloc0(sizeof(*fetcher));

    fetcher->plan = plan;
    fetcher->toast_id = table->rd_rel->reltoastrelid;
    fetcher->wanted = palloc(plan->attribute_count * sizeof(wanted_value));
    fetcher->deformer = haul_deformer_create(1);
    if (fetcher->deformer == NULL)
        haul_raise_out_of_memory();
    return fetcher;
}

void
haul_fetcher_free(haul_fetcher *fetcher)
{
    free(fetcher->deformer);
}

/* ---- The scan ---- */

static void
resume(haul_fetcher *fetcher)
{
    int valid;

    fetcher->toast = table_open(fetcher->toast_id, AccessShareLock);
    valid = toast_open_indexes(fetcher->toast, AccessShareLock, &fetcher->indexes,
                               &fetcher->index_count);
    fetcher->scan = haul_index_beginscan(fetcher->toast, fetcher->indexes[valid],
                                         haul_toast_snapshot(&fetcher->snapshot), 1);
    fetcher->chunk = table_slot_create(fetcher->toast, NULL);
    fetcher->scan_goes_on = false;
}

void
haul_fetcher_pause(haul_fetcher *fetcher)
{
    if (fetcher->toast == NULL)
        return;
    ExecDropSingleTupleTableSlot(fetcher->chunk);
    index_endscan(fetcher->scan);
    toast_close_indexes(fetcher->indexes, fetcher->index_count, AccessShareLock);
    table_close(fetcher->toast, AccessShareLock);
    fetcher->toast = NULL;
}

/* Moves to the next chunk, and returns its value's OID.  Returns InvalidOid at the scan's end. */
static Oid
next_chunk(haul_fetcher *fetcher)
{
    TupleTableSlot *chunk = fetcher->chunk;

    CHECK_FOR_INTERRUPTS();
    if (!index_getnext_slot(fetcher->scan, ForwardScanDirection, chunk))
    {
        fetcher->scan_goes_on = false;
        return InvalidOid;
    }
    slot_getallattrs(chunk);
    return chunk->tts_isnull[0] ? InvalidOid : DatumGetObjectId(chunk->tts_values[0]);
}

/*
 * Moves to a value's first chunk, and says whether there is one.  A scan that is to go on reads the
 * whole rest of a leaf, so a value that lies far from the last one gets a scan for itself.
 */
static bool
seek_value(haul_fetcher *fetcher, Oid oid)
{
    bool is_near = oid > fetcher->last_oid && oid - fetcher->last_oid <= NEAR_OIDS;
    ScanKeyData key;

    fetcher->last_oid = oid;
    for (int skipped = 0; is_near && fetcher->scan_goes_on && skipped <= MOST_SKIPPED_CHUNKS;
         skipped++)
        if (next_chunk(fetcher) == oid)
            return true;

    ScanKeyInit(&key, 1, is_near ? BTGreaterEqualStrategyNumber : BTEqualStrategyNumber,
                is_near ? F_OIDGE : F_OIDEQ, ObjectIdGetDatum(oid));
    index_rescan(fetcher->scan, &key, 1, NULL, 0);
    fetcher->scan_goes_on = is_near;
    return next_chunk(fetcher) == oid;
}

/* Copies the current chunk's data, if the chunk has that number and that length. */
static bool
copy_chunk(const TupleTableSlot *chunk, int32 sequence, size_t length, char *to)
{
    const char *data = DatumGetPointer(chunk->tts_values[2]);

    if (chunk->tts_isnull[1] || chunk->tts_isnull[2] ||
        DatumGetInt32(chunk->tts_values[1]) != sequence || VARATT_IS_EXTERNAL(data) ||
        VARATT_IS_COMPRESSED(data) || VARSIZE_ANY_EXHDR(data) != length)
        return false;
    memmove(to, VARDATA_ANY(data), length); /* a memcpy would be inlined, and slower */
    return true;
}

/* Copies a value's `length` bytes from its chunks.  Returns false if one is missing or wrong. */
static bool
read_value(haul_fetcher *fetcher, Oid oid, size_t length, char *to)
{
    int32 sequence = 0;

    if (fetcher->toast == NULL)
        resume(fetcher);
    for (size_t done = 0; done < length; done += TOAST_MAX_CHUNK_SIZE, sequence++)
        if (!(done == 0 ? seek_value(fetcher, oid) : next_chunk(fetcher) == oid) ||
            !copy_chunk(fetcher->chunk, sequence, Min(length - done, TOAST_MAX_CHUNK_SIZE),
                        to + done))
            return false;
    return true;
}

/* ---- One tuple ---- */

/* Lists the tuple's pointers that are to be followed, by ascending OID, and returns how many. */
static size_t
find_pointers(haul_fetcher *fetcher, const haul_write_job *job, uint32 offset)
{
    const haul_write_plan *plan = fetcher->plan;
    size_t raw_bytes = 0;
    size_t count = 0;

    haul_deform_begin(fetcher->deformer, &job->bytes, &offset, 1);
    for (size_t i = 0; i < plan->attribute_count; i++)
    {
        wanted_value value = {.column = plan->attributes[i].column};
        size_t at = count;
        haul_cell cell;

        if (!haul_deform_next(fetcher->deformer, &plan->attributes[i], &cell) ||
            value.column == HAUL_NO_COLUMN || cell.state != HAUL_CELL_TOASTED ||
            !VARATT_IS_EXTERNAL_ONDISK(cell.data))
            continue;
        VARATT_EXTERNAL_GET_POINTER(value.pointer, cell.data);
        if (value.pointer.va_toastrelid != fetcher->toast_id ||
            !OidIsValid(value.pointer.va_valueid) ||
            (uint32) value.pointer.va_rawsize > MOST_ROW_BYTES - raw_bytes ||
            VARATT_EXTERNAL_GET_EXTSIZE(value.pointer) + VARHDRSZ >
                (uint32) value.pointer.va_rawsize)
            continue;

        raw_bytes += value.pointer.va_rawsize;
        for (; at > 0 && fetcher->wanted[at - 1].pointer.va_valueid > value.pointer.va_valueid;
             at--)
            fetcher->wanted[at] = fetcher->wanted[at - 1];
        fetcher->wanted[at] = value;
        count++;
    }
    return count;
}

/* Adds a value to the job, as toast_fetch_datum() would return it.  False if it is unsound. */
static bool
fetch_value(haul_fetcher *fetcher, const wanted_value *value, haul_write_job *job)
{
    size_t length = VARATT_EXTERNAL_GET_EXTSIZE(value->pointer);
    haul_fetched_value fetched = {(uint32) haul_write_job_tuples(job), value->column,
                                  job->fetched_bytes.length};
    char *varlena = haul_buffer_reserve(&job->fetched_bytes, MAXALIGN(VARHDRSZ + length));

    if (varlena == NULL)
        haul_raise_out_of_memory();
    if (!read_value(fetcher, value->pointer.va_valueid, length, varlena + VARHDRSZ))
        return false;
    if (length + VARHDRSZ < (size_t) value->pointer.va_rawsize)
        SET_VARSIZE_COMPRESSED(varlena, VARHDRSZ + length);
    else
        SET_VARSIZE(varlena, VARHDRSZ + length);

    if (!haul_buffer_append(&job->fetched, &fetched, sizeof(fetched)))
        haul_raise_out_of_memory();
    job->fetched_bytes.length += MAXALIGN(VARHDRSZ + length);
    job->raw_bytes += value->pointer.va_rawsize;
    return true;
}

size_t
haul_fetch_values(haul_fetcher *fetcher, haul_write_job *job, uint32 offset)
{
    size_t count = find_pointers(fetcher, job, offset);
    size_t fetched = 0;

    for (size_t i = 0; i < count; i++)
        fetched += fetch_value(fetcher, &fetcher->wanted[i], job);
    return fetched;
}
