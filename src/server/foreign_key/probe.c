/*
 * probe.c: takes the keys through the parent's index, and then through its heap, a batch at a time.
 *
 * The index is read in key order.  That is a random order for the heap if the keys are uuids, say.
 * So the TIDs of a batch are sorted, and each heap page is read and dirtied once for the batch.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "server/compat/checks.h"
#include "server/foreign_key/parent.h"
#include "server/foreign_key/probe.h"
#include "server/foreign_key/radix.h"
#include "server/foreign_key/row_lock.h"
#include "server/runtime/fault.h"

/* A key is looked for in this many versions of its parent row at most. */
#define MOST_VERSIONS 64

/* This many partitions may have an index scan open, each of which holds a pin and some memory. */
#define MOST_SCANS 32

/* The word of a visit is its leaf's number, its block and its offset, in these many bits. */
#define LEAF_BITS 16
#define BLOCK_BITS 32
#define OFFSET_BITS 16

#define MEMORY_PER_KEY (sizeof(haul_fk_row) + sizeof(bool) + 2 * sizeof(haul_fk_item))

typedef struct key_prober
{
    const haul_fk_constraint *constraint;
    haul_fk_parent *parent;
    haul_fk_doubt_callback on_doubt;
    void *owner;
    haul_fk_lookup *scanning[MOST_SCANS];
    int scan_count;

    /* The batch: keys that have index entries, and a visit to the heap for each such entry. */
    Size capacity; /* of each array */
    Size key_count;
    haul_fk_row *rows;
    bool *proved;
    Size visit_count;
    haul_fk_item *visits; /* each has its key's number; followed by room for sorting them */
} key_prober;

/* Makes the visits that begin at `visits` and concern one page, and returns their number. */
static int
visit_page(key_prober *prober, const haul_fk_item *visits, Size most)
{
    uint64 page = visits[0].word >> OFFSET_BITS;
    OffsetNumber offsets[MaxHeapTuplesPerPage];
    bool kept[MaxHeapTuplesPerPage];
    int count = 0;

    most = Min(most, MaxHeapTuplesPerPage);
    for (; (Size) count < most && visits[count].word >> OFFSET_BITS == page; count++)
        offsets[count] = (OffsetNumber) visits[count].word;
    haul_fk_keep_rows(haul_fk_parent_leaf(prober->parent, (int) (page >> BLOCK_BITS))->table,
                      haul_fk_parent_snapshot(prober->parent), (BlockNumber) page, offsets, count,
                      kept);
    for (int i = 0; i < count; i++)
        prober->proved[visits[i].number] |= kept[i];
    return count;
}

/* Visits the heap for the whole batch, and empties it.  No pin is held in case a lock waits. */
static void
finish_batch(key_prober *prober)
{
    while (prober->scan_count > 0)
        haul_fk_lookup_pause(prober->scanning[--prober->scan_count]);
    HAUL_FAULT_POINT("parents_found");

    haul_fk_sort_items(prober->visits, prober->visits + prober->visit_count, prober->visit_count);
    memset(prober->proved, 0, prober->key_count * sizeof(bool));
    for (Size done = 0; done < prober->visit_count;)
    {
        CHECK_FOR_INTERRUPTS();
        done += visit_page(prober, prober->visits + done, prober->visit_count - done);
    }

    for (Size i = 0; i < prober->key_count; i++)
        if (!prober->proved[i])
            prober->on_doubt(prober->owner, prober->rows[i], HAUL_DOUBT_PARENT);
    prober->key_count = prober->visit_count = 0;
}

/* Counts a lookup that is about to start a scan.  Past the limit, the newest scan makes way. */
static void
admit_scan(key_prober *prober, haul_fk_lookup *lookup)
{
    if (prober->scan_count == MOST_SCANS)
        haul_fk_lookup_pause(prober->scanning[--prober->scan_count]);
    prober->scanning[prober->scan_count++] = lookup;
}

/* Looks a key up in the index, and adds it to the batch if it is there. */
static void
add_key(key_prober *prober, const haul_fk_entry *entry, haul_fk_row row)
{
    ItemPointerData tids[MOST_VERSIONS];
    haul_fk_values key;
    haul_fk_leaf *leaf;
    int count = 0;

    if (prober->visit_count + MOST_VERSIONS > prober->capacity)
        finish_batch(prober);
    haul_fk_decode(prober->constraint, entry, &key);
    leaf = haul_fk_parent_route(prober->parent, &key);
    if (leaf != NULL && (leaf->lookup == NULL || leaf->number >> LEAF_BITS != 0))
    {
        prober->on_doubt(prober->owner, row, HAUL_DOUBT_NO_INDEX);
        return;
    }
    if (leaf != NULL)
    {
        if (!haul_fk_lookup_is_scanning(leaf->lookup))
            admit_scan(prober, leaf->lookup);
        count = haul_fk_lookup_find(leaf->lookup, entry, &key, tids, MOST_VERSIONS);
    }
    if (count == 0)
    {
        prober->on_doubt(prober->owner, row, HAUL_DOUBT_PARENT);
        return;
    }

    for (int i = 0; i < count; i++)
    {
        uint64 page = (uint64) leaf->number << BLOCK_BITS | ItemPointerGetBlockNumber(&tids[i]);

        prober->visits[prober->visit_count++] =
            (haul_fk_item){.word = page << OFFSET_BITS | ItemPointerGetOffsetNumber(&tids[i]),
                           .number = (uint32) prober->key_count};
    }
    prober->rows[prober->key_count++] = row;
}

/* Opens the parent, and makes a batch for up to `key_count` keys. */
static void
begin_probes(key_prober *prober, uint64 key_count, Size memory_bytes)
{
    Size most = Min(memory_bytes, MaxAllocSize) / MEMORY_PER_KEY;

    prober->parent = haul_fk_parent_open(prober->constraint);
    prober->capacity = Min(key_count, most) + MOST_VERSIONS;
    prober->rows = palloc(prober->capacity * sizeof(haul_fk_row));
    prober->proved = palloc(prober->capacity * sizeof(bool));
    prober->visits = palloc(2 * prober->capacity * sizeof(haul_fk_item));
}

void
haul_fk_probe(const haul_fk_constraint *constraint, haul_fk_set *keys, Size memory_bytes,
              haul_fk_doubt_callback on_doubt, void *owner)
{
    key_prober prober = {.constraint = constraint, .on_doubt = on_doubt, .owner = owner};
    uint64 key_count = haul_fk_set_begin_reading(keys);
    haul_fk_row first = {.rank = PG_UINT64_MAX};
    const haul_fk_entry *entry;
    MemoryContext caller;

    /* The server waits for the parent's lock even if a key is NULL. */
    if (key_count == 0)
    {
        if (HAUL_NULL_KEYS_LOCK_PARENT)
        {
            LockRelationOid(constraint->parent, RowShareLock);
            UnlockRelationOid(constraint->parent, RowShareLock);
        }
        return;
    }

    caller = MemoryContextSwitchTo(
        AllocSetContextCreate(CurrentMemoryContext, "pg_haul probes", ALLOCSET_DEFAULT_SIZES));
    if (!constraint->needs_cast)
        begin_probes(&prober, key_count, memory_bytes);
    while ((entry = haul_fk_set_next(keys)) != NULL)
    {
        haul_fk_row row = {entry->rank, entry->tid};

        CHECK_FOR_INTERRUPTS();
        if (row.rank <= first.rank)
            first = row;
        if (prober.parent != NULL)
            add_key(&prober, entry, row);
        else
            on_doubt(owner, row, HAUL_DOUBT_CAST);
    }
    if (prober.parent != NULL)
    {
        finish_batch(&prober);
        haul_fk_parent_close(prober.parent);
    }

    /* temp_file_limit may have cost the set all its keys. */
    if (ItemPointerIsValid(&first.tid))
        on_doubt(owner, first, HAUL_DOUBT_FIRST_ROW);
    MemoryContextDelete(MemoryContextSwitchTo(caller));
}
