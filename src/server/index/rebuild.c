/*
 * rebuild.c: has the server build a new table's indexes after the load, as REINDEX does.
 *
 * This is for every kind but B-trees, whose sorted batches amount to a build already.  An index
 * gets a new file, which a rollback drops along with the rows, so that the old, empty one is right
 * again.
 *
 * An error in a build names no line.  So the builds run in a subtransaction, and if that fails the
 * rows are entered one by one from a journal, which either meets the error where stock COPY would
 * have, or finishes the job.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/backend_status.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "server/compat/index.h"
#include "server/index/rebuild.h"
#include "server/index/values.h"
#include "server/runtime/fault.h"

/* A new file and its catalog changes cost about as much as entering this many rows. */
#define MIN_BUILD_ROWS 2000

struct haul_rebuild_table
{
    haul_rebuilder *builder;
    ResultRelInfo *whole;
    ResultRelInfo *postponed;
    uint64 rows;
    uint64 *hash_entries; /* for each postponed hash index, how many entries it will get */
    TupleTableSlot *slot; /* only if the journal's rows are wanted */
};

typedef struct journal_record
{
    haul_rebuild_table *table;
    uint64 line;
    int64 tid; /* as itemptr_encode() gives it */
} journal_record;

/* An index that is closed for the time of its build, and the two places that pointed to it. */
typedef struct closed_index
{
    Oid id;
    char persistence;
    Relation heap;
    const uint64 *hash_entries; /* NULL for any other kind */
    Relation *in_whole;
    Relation *in_postponed;
} closed_index;

/*
 * The index's one reference is the load's own.  Any other is an open scan, which needs the old
 * file.
 */
bool
haul_rebuild_is_possible(Relation index)
{
    return index->rd_refcnt == 1 && index->rd_index->indisvalid && index->rd_index->indisready &&
           !index->rd_index->indcheckxmin && !index->rd_index->indisunique && !XactReadOnly;
}

haul_rebuild_table *
haul_rebuild_add_table(haul_rebuilder *builder, ResultRelInfo *whole, ResultRelInfo *postponed)
{
    MemoryContext caller = MemoryContextSwitchTo(builder->memory);
    haul_rebuild_table *table = palloc0(sizeof(haul_rebuild_table));

    table->builder = builder;
    table->whole = whole;
    table->postponed = postponed;
    table->hash_entries = palloc0(postponed->ri_NumIndices * sizeof(uint64));
    builder->tables = lappend(builder->tables, table);
    if (builder->journal == NULL)
        builder->journal = BufFileCreateTemp(false);
    MemoryContextSwitchTo(caller);
    return table;
}

static bool
is_hash(Relation index)
{
    return index->rd_rel->relam == HASH_AM_OID;
}

void
haul_rebuild_note_row(haul_rebuild_table *table, TupleTableSlot *slot, uint64 line)
{
    const ResultRelInfo *postponed = table->postponed;
    journal_record record = {.table = table, .line = line, .tid = itemptr_encode(&slot->tts_tid)};

    BufFileWrite(table->builder->journal, &record, sizeof(record));
    table->rows++;

    /* A hash index has one column, and no entry for a NULL. */
    for (int i = 0; i < postponed->ri_NumIndices; i++)
    {
        Datum value;
        bool is_null;

        if (is_hash(postponed->ri_IndexRelationDescs[i]) &&
            haul_index_values(postponed->ri_IndexRelationInfo[i], slot, table->builder->estate,
                              &value, &is_null))
            table->hash_entries[i] += !is_null;
    }
}

/*
 * Closes a table's postponed indexes, keeping the locks, and appends them to `closed`.  The server
 * refuses to rebuild an index that is open.  Earlier rows may have been entered already, and what
 * the access method remembers of that is about the old file.
 */
static List *
close_indexes(haul_rebuild_table *table, List *closed)
{
    for (int i = 0; i < table->postponed->ri_NumIndices; i++)
    {
        closed_index *index = palloc(sizeof(closed_index));
        Relation open = table->postponed->ri_IndexRelationDescs[i];

        index->id = RelationGetRelid(open);
        index->persistence = open->rd_rel->relpersistence;
        index->heap = table->whole->ri_RelationDesc;
        index->hash_entries = is_hash(open) ? &table->hash_entries[i] : NULL;
        index->in_postponed = &table->postponed->ri_IndexRelationDescs[i];
        index->in_whole = table->whole->ri_IndexRelationDescs;
        while (*index->in_whole != open)
            index->in_whole++;
        haul_forget_insert_state(open, table->postponed->ri_IndexRelationInfo[i]);
        index_close(open, NoLock);
        *index->in_whole = *index->in_postponed = NULL;
        closed = lappend(closed, index);
    }
    return closed;
}

static void
reopen_indexes(List *closed)
{
    for (int i = 0; i < list_length(closed); i++)
    {
        closed_index *index = list_nth(closed, i);

        *index->in_whole = *index->in_postponed = index_open(index->id, NoLock);
    }
}

/* Sets the table's relpages and reltuples. */
static void
set_statistics(Relation heap, int32 pages, float4 rows)
{
    Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
    HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationGetRelid(heap)));

    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for relation %u", RelationGetRelid(heap));
    ((Form_pg_class) GETSTRUCT(row))->relpages = pages;
    ((Form_pg_class) GETSTRUCT(row))->reltuples = rows;
    CatalogTupleUpdate(catalog, &row->t_self, row);
    table_close(catalog, RowExclusiveLock);
    CommandCounterIncrement();
}

/*
 * Rebuilds a hash index.  hashbuild() takes the number of buckets from the table's statistics.
 * Without any it guesses from the widths of the types, and can make many times too many.  So for
 * the time of the build, the statistics say how many entries there are.
 */
static void
reindex_hash(const closed_index *index)
{
    int32 pages = index->heap->rd_rel->relpages;
    float4 rows = index->heap->rd_rel->reltuples;

    set_statistics(index->heap, (int32) RelationGetNumberOfBlocks(index->heap),
                   (float4) *index->hash_entries);
    haul_reindex(index->id, index->persistence);
    CommandCounterIncrement();
    set_statistics(index->heap, pages, rows);
}

static void
reindex_each(List *closed)
{
    for (int i = 0; i < list_length(closed); i++)
    {
        closed_index *index = list_nth(closed, i);

        if (index->hash_entries != NULL)
            reindex_hash(index);
        else
            haul_reindex(index->id, index->persistence);
        CommandCounterIncrement();
        HAUL_FAULT_POINT("index_rebuilt");
    }
}

/* Whether an error says "stop", rather than something about the rows or the way of building. */
static bool
is_interruption(int code)
{
    return ERRCODE_TO_CATEGORY(code) == ERRCODE_OPERATOR_INTERVENTION ||
           ERRCODE_TO_CATEGORY(code) == ERRCODE_TRANSACTION_ROLLBACK ||
           code == ERRCODE_LOCK_NOT_AVAILABLE;
}

/* Shows this backend in pg_stat_progress_copy again, after a build or an abort has cleared that. */
static void
restore_progress(const PgBackendStatus *saved)
{
    pgstat_progress_start_command(saved->st_progress_command, saved->st_progress_command_target);
    for (int i = 0; i < PGSTAT_NUM_PROGRESS_PARAM; i++)
        pgstat_progress_update_param(i, saved->st_progress_param[i]);
}

/* Builds all the indexes in a subtransaction, or none.  Returns whether it built them. */
static bool
try_to_build(List *closed)
{
    MemoryContext memory = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData *volatile error = NULL;
    const PgBackendStatus shown = *MyBEEntry;

    BeginInternalSubTransaction(NULL);
    PG_TRY();
    {
        reindex_each(closed);
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(memory);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;

    if (error != NULL && is_interruption(error->sqlerrcode))
        ReThrowError(error);
    restore_progress(&shown);
    return error == NULL;
}

/* Fetches a row of the journal from its table, and enters it in the postponed indexes. */
static void
enter_row(haul_rebuilder *builder, const journal_record *record)
{
    haul_rebuild_table *table = record->table;
    ItemPointerData tid;
    MemoryContext caller;

    itemptr_decode(&tid, record->tid);
    *builder->line = record->line;
    if (!table_tuple_fetch_row_version(table->whole->ri_RelationDesc, &tid, SnapshotAny,
                                       table->slot))
        elog(ERROR, "could not find a row that this load has stored");

    caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(builder->estate));
    haul_insert_index_tuples(table->postponed, table->slot, builder->estate);
    MemoryContextSwitchTo(caller);
    ResetPerTupleExprContext(builder->estate);
    ExecClearTuple(table->slot); /* or each partition would keep a buffer pinned */
}

/* Enters the rows of those tables, in the order in which they came. */
static void
replay_journal(haul_rebuilder *builder, List *tables)
{
    ExprContext *callers = builder->estate->es_per_tuple_exprcontext;
    journal_record record;
    ListCell *cell;

    /* The caller may be in the middle of a row, and need its per-tuple memory. */
    builder->estate->es_per_tuple_exprcontext = NULL;
    foreach(cell, tables)
    {
        haul_rebuild_table *table = lfirst(cell);

        table->slot = table_slot_create(table->whole->ri_RelationDesc, NULL);
    }
    if (BufFileSeek(builder->journal, 0, 0, SEEK_SET) != 0)
        ereport(ERROR, (errcode_for_file_access(),
                        errmsg("could not rewind the temporary file of row addresses")));
    while (BufFileRead(builder->journal, &record, sizeof(record)) == sizeof(record))
    {
        CHECK_FOR_INTERRUPTS();
        if (record.table->slot == NULL)
            continue;
        enter_row(builder, &record);
        record.table->rows--;
    }
    foreach(cell, tables)
    {
        haul_rebuild_table *table = lfirst(cell);

        if (table->rows != 0)
            ereport(ERROR, (errcode(ERRCODE_IO_ERROR),
                            errmsg("the temporary file of row addresses ends too early")));
        ExecDropSingleTupleTableSlot(table->slot);
    }
    builder->estate->es_per_tuple_exprcontext = callers;
}

void
haul_rebuild_all(haul_rebuilder *builder)
{
    MemoryContext caller = MemoryContextSwitchTo(builder->memory);
    List *small = NIL;
    List *closed = NIL;
    bool built;
    ListCell *cell;

    foreach(cell, builder->tables)
    {
        haul_rebuild_table *table = lfirst(cell);

        if (table->rows < MIN_BUILD_ROWS)
            small = lappend(small, table);
        else
            closed = close_indexes(table, closed);
    }
    built = closed == NIL || try_to_build(closed);
    reopen_indexes(closed);
    if (small != NIL || !built)
        replay_journal(builder, built ? small : builder->tables);

    if (builder->journal != NULL)
        BufFileClose(builder->journal);
    builder->journal = NULL;
    builder->tables = NIL;
    MemoryContextSwitchTo(caller);
}
