/*
 * indexer.c: makes the index entries for the rows of one load.
 *
 * plan.c gives each index a method, and this file feeds the rows to those methods.  Entries
 * that are put off are made when queue.c or rebuild.c is told to.
 *
 * Until then the heap has rows that its indexes lack.  That is safe because nobody can see those
 * rows, and if the statement fails nobody ever will.  It is the state that stock COPY is in between
 * storing a group of rows and indexing it, only for longer.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/toast_compression.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"

#include "server/compat/index.h"
#include "server/index/batch.h"
#include "server/index/indexer.h"
#include "server/index/plan.h"
#include "server/index/queue.h"
#include "server/index/rebuild.h"
#include "server/index/unique.h"
#include "server/index/values.h"

/*
 * Unique keys are first checked after as many rows as stock COPY buffers, and again whenever the
 * load has grown by CHECK_GROWTH, up to LAST_CHECK_ROWS.  Later checks come when memory is full.
 * A table's indexes are seeded when its own rows reach the same numbers.
 */
#define FIRST_CHECK_ROWS 1000
#define CHECK_GROWTH 8
#define LAST_CHECK_ROWS 64000

struct haul_indexer
{
    EState *estate;
    MemoryContext memory;
    haul_steps *steps;
    uint64 *line;
    uint64 rows;
    uint64 next_check; /* the value of `rows` at which an early check is due */
    List *tables;
    haul_index_queue queue;
    haul_rebuilder builder;
};

struct haul_table_indexes
{
    haul_indexer *indexer;
    ResultRelInfo *table;
    haul_index_choice *choices;
    uint64 rows;
    uint64 next_seeding;
    List *batches;
    bool needs_slots; /* for an expression, a predicate, or an index of another method */
    haul_rebuild_table *build;
    ResultRelInfo *row_by_row; /* the table, with only the indexes that take each row at once */
    List *varlena_keys;        /* the attributes of variable width that an index stores or uses */

    /* The server serves several indexes in one call, so the first is given the time of all. */
    haul_step *row_by_row_step;
    haul_step *build_step;
    List *built_names;
    uint64 *built_rows; /* counts rows for the rebuilt indexes; replaced after the build */
};

haul_indexer *
haul_indexer_begin(EState *estate, uint64 *line, haul_steps *steps, Size memory_bytes)
{
    MemoryContext memory =
        AllocSetContextCreate(estate->es_query_cxt, "pg_haul indexes", ALLOCSET_DEFAULT_SIZES);
    haul_indexer *indexer = MemoryContextAllocZero(memory, sizeof(haul_indexer));

    indexer->estate = estate;
    indexer->memory = memory;
    indexer->steps = steps;
    indexer->line = line;
    indexer->next_check = FIRST_CHECK_ROWS;
    indexer->builder = (haul_rebuilder){.estate = estate, .memory = memory, .line = line};
    haul_queue_begin(&indexer->queue, memory, memory_bytes, line);
    return indexer;
}

bool
haul_keys_are_contested(const ResultRelInfo *table)
{
    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        Form_pg_index index = table->ri_IndexRelationDescs[i]->rd_index;

        if (index->indisunique || index->indisexclusion)
            return haul_others_can_write(table->ri_RelationDesc);
    }
    return false;
}

/* A copy of the table's ResultRelInfo, good for indexing only, with the indexes of one method. */
static ResultRelInfo *
select_indexes(const haul_table_indexes *indexes, haul_index_method method)
{
    const ResultRelInfo *table = indexes->table;
    ResultRelInfo *part = MemoryContextAlloc(indexes->indexer->memory, sizeof(ResultRelInfo));
    Size size = table->ri_NumIndices * sizeof(void *);

    *part = *table;
    part->ri_NumIndices = 0;
    part->ri_IndexRelationDescs = MemoryContextAlloc(indexes->indexer->memory, size);
    part->ri_IndexRelationInfo = MemoryContextAlloc(indexes->indexer->memory, size);
    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        if (indexes->choices[i].method != method)
            continue;
        part->ri_IndexRelationDescs[part->ri_NumIndices] = table->ri_IndexRelationDescs[i];
        part->ri_IndexRelationInfo[part->ri_NumIndices++] = table->ri_IndexRelationInfo[i];
    }
    return part;
}

/* Adds the attributes of variable width that an index uses to indexes->varlena_keys. */
static void
note_varlena_keys(haul_table_indexes *indexes, const IndexInfo *info)
{
    TupleDesc descriptor = RelationGetDescr(indexes->table->ri_RelationDesc);
    Bitmapset *used = NULL;

#define MEMBER_FOR(number) ((number) -FirstLowInvalidHeapAttributeNumber)

    pull_varattnos((Node *) info->ii_Expressions, 1, &used);
    for (int i = 0; i < info->ii_NumIndexAttrs; i++)
        if (info->ii_IndexAttrNumbers[i] > 0)
            used = bms_add_member(used, MEMBER_FOR(info->ii_IndexAttrNumbers[i]));

    /* Attribute 0 is the whole row. */
    for (int number = 1; used != NULL && number <= descriptor->natts; number++)
        if (TupleDescAttr(descriptor, number - 1)->attlen == -1 &&
            (bms_is_member(MEMBER_FOR(number), used) || bms_is_member(MEMBER_FOR(0), used)))
            indexes->varlena_keys = list_append_unique_int(indexes->varlena_keys, number);
}

/* Makes an index's step and, for a B-tree that is filled in bulk, its batch. */
static void
set_up_index(haul_table_indexes *indexes, const haul_indexed_table *about, int position)
{
    haul_indexer *indexer = indexes->indexer;
    ResultRelInfo *table = indexes->table;
    haul_index_choice choice = indexes->choices[position];
    const char *method = haul_index_method_name(choice.method);
    haul_step *step = haul_step_for(indexer->steps, HAUL_STEP_INDEX, about->names[position], method,
                                    choice.reason);

    ereport(DEBUG1, (errmsg_internal(
                        "pg_haul: index \"%s\" is filled %s",
                        RelationGetRelationName(table->ri_IndexRelationDescs[position]), method)));
    if (choice.method == HAUL_INDEX_BUILD)
    {
        if (indexes->built_rows == NULL)
            indexes->built_rows = haul_steps_new_counter(indexer->steps);
        *indexes->built_rows = *about->rows;
        haul_step_count(step, indexes->built_rows);
        indexes->built_names = lappend(indexes->built_names, pstrdup(about->names[position]));
    }
    else
    {
        haul_step_count(step, about->rows);
        note_varlena_keys(indexes, table->ri_IndexRelationInfo[position]);
    }

    if (choice.method == HAUL_INDEX_ROW_BY_ROW || choice.method == HAUL_INDEX_BUILD)
    {
        haul_step **first =
            choice.method == HAUL_INDEX_BUILD ? &indexes->build_step : &indexes->row_by_row_step;

        if (*first == NULL)
            *first = step;
        indexes->needs_slots = true;
    }
    else
    {
        haul_index_batch *batch = haul_index_batch_create(&indexer->queue.pool, table, position);

        batch->in_one_pass = choice.method == HAUL_INDEX_MERGE;
        batch->contested = batch->info->ii_Unique && haul_others_can_write(batch->heap);
        batch->packs_leaves = haul_may_pack_leaves(batch->heap, batch->index);
        batch->name = pstrdup(about->names[position]);
        batch->step = step;
        batch->rows = about->rows;
        indexes->batches = lappend(indexes->batches, batch);
        indexes->needs_slots |= batch->former == NULL;
        indexer->queue.batches = lappend(indexer->queue.batches, batch);
    }
}

haul_table_indexes *
haul_indexer_add_table(haul_indexer *indexer, haul_indexed_table about)
{
    MemoryContext caller = MemoryContextSwitchTo(indexer->memory);
    haul_table_indexes *indexes = palloc0(sizeof(haul_table_indexes));
    ResultRelInfo *table = about.table;

    indexes->indexer = indexer;
    indexes->table = table;
    indexes->next_seeding = FIRST_CHECK_ROWS;
    indexes->choices = palloc(table->ri_NumIndices * sizeof(haul_index_choice));
    if (about.large)
        haul_plan_indexes(table, about.was_empty, indexes->choices);
    for (int i = 0; i < table->ri_NumIndices; i++)
    {
        if (!about.large)
            indexes->choices[i] = (haul_index_choice){
                HAUL_INDEX_ROW_BY_ROW, "the input is smaller than 16 times pg_haul.min_bytes"};
        set_up_index(indexes, &about, i);
    }
    if (indexes->build_step != NULL)
        indexes->build = haul_rebuild_add_table(&indexer->builder, table,
                                                select_indexes(indexes, HAUL_INDEX_BUILD));
    indexes->row_by_row = select_indexes(indexes, HAUL_INDEX_ROW_BY_ROW);
    indexer->tables = lappend(indexer->tables, indexes);
    MemoryContextSwitchTo(caller);
    return indexes;
}

/*
 * Whether the batch's next entry is its first, and must go into the index at once.  The order in
 * which a load claims its other keys depends on the clock, so two loads of one input would deadlock
 * unless both claimed the same key first.
 */
static bool
must_claim_at_once(const haul_index_batch *batch)
{
    return batch->contested && !batch->has_claimed;
}

/* Adds the row's entry to a batch, unless the index's predicate leaves the row out. */
static void
add_entry(haul_indexer *indexer, haul_index_batch *batch, TupleTableSlot *slot, uint64 line)
{
    Datum values[INDEX_MAX_KEYS];
    bool nulls[INDEX_MAX_KEYS];
    haul_index_entry *entry;

    if (!haul_index_values(batch->info, slot, indexer->estate, values, nulls))
        return;
    entry = haul_index_batch_form(batch, values, nulls, &slot->tts_tid, line);
    if (entry == NULL)
    {
        /* The entry is too large.  The server raises that error, after any earlier duplicate's. */
        haul_queue_move_entries(&indexer->queue, HAUL_CLAIM_KEYS);
        *indexer->line = line;
        index_insert(batch->index, values, nulls, &slot->tts_tid, batch->heap,
                     batch->info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false,
                     batch->info);
        return;
    }

    if (unlikely(must_claim_at_once(batch)))
        haul_unique_insert(batch, entry);
    else
        haul_index_batch_add(batch, entry);
    batch->has_claimed = true;
    pfree(entry);
}

/*
 * Whether the value is compressed in a way that the toaster would not choose for this column.  It
 * then came so from a query, and may fit an index only as it is.
 */
static bool
came_compressed(Form_pg_attribute column, struct varlena *value)
{
    ToastCompressionId used = toast_get_compression_id(value);
    int method = CompressionMethodIsValid(column->attcompression) ? column->attcompression
                                                                  : default_toast_compression;

    return used != TOAST_INVALID_COMPRESSION_ID &&
           (column->attstorage == TYPSTORAGE_EXTERNAL ||
            (used == TOAST_LZ4_COMPRESSION_ID) != (method == TOAST_LZ4_COMPRESSION));
}

/*
 * Gives the slot its keys as they were before the toaster saw the row, which is how stock COPY
 * indexes them.  A key that was compressed only to shorten the row would make a shorter entry, and
 * an entry that is too large for stock COPY, or for an INSERT of the same row, might get in.
 */
static void
restore_toasted_keys(const haul_table_indexes *indexes, TupleTableSlot *slot)
{
    ListCell *cell;

    foreach(cell, indexes->varlena_keys)
    {
        bool is_null;
        Datum value = slot_getattr(slot, lfirst_int(cell), &is_null);
        struct varlena *stored = (struct varlena *) DatumGetPointer(value);
        MemoryContext caller;

        if (is_null || !(VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored)) ||
            came_compressed(TupleDescAttr(slot->tts_tupleDescriptor, lfirst_int(cell) - 1), stored))
            continue;
        caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(indexes->indexer->estate));
        slot->tts_values[lfirst_int(cell) - 1] = PointerGetDatum(detoast_attr(stored));
        MemoryContextSwitchTo(caller);
    }
}

bool
haul_indexer_has_duplicate(const haul_indexer *indexer)
{
    return indexer->queue.pool.has_duplicate;
}

static uint64
next_check_after(uint64 rows)
{
    return rows < LAST_CHECK_ROWS ? rows * CHECK_GROWTH : PG_UINT64_MAX;
}

/*
 * Does what has fallen due, which changes *indexer->line.  Returns how many of the table's rows may
 * be added before the next call.
 */
static uint64
prepare_for_rows(haul_table_indexes *indexes)
{
    haul_indexer *indexer = indexes->indexer;

    if (unlikely(indexer->rows == indexer->next_check))
    {
        haul_queue_move_entries(&indexer->queue, HAUL_EARLY_CHECK);
        indexer->next_check = next_check_after(indexer->rows);
    }
    if (unlikely(indexes->rows == indexes->next_seeding))
    {
        haul_queue_seed_indexes(&indexer->queue, indexes->batches);
        indexes->next_seeding = next_check_after(indexes->rows);
    }
    haul_queue_make_room(&indexer->queue);
    return Min(indexer->next_check - indexer->rows, indexes->next_seeding - indexes->rows);
}

size_t
haul_index_rows(haul_table_indexes *indexes, haul_stored_rows rows)
{
    haul_indexer *indexer = indexes->indexer;
    haul_timer timer;
    size_t taken;
    ListCell *cell;

    if (indexes->needs_slots)
        return 0;
    foreach(cell, indexes->batches)
        if (must_claim_at_once(lfirst(cell)))
            return 0;

    rows.tuples.count = haul_min(rows.tuples.count, prepare_for_rows(indexes));
    *indexer->line = rows.lines[0];
    timer = haul_step_start(((haul_index_batch *) linitial(indexes->batches))->step);
    taken = haul_index_batches_add_rows(indexes->batches, rows);
    haul_step_stop(timer);
    indexer->rows += taken;
    indexes->rows += taken;
    return taken;
}

List *
haul_index_row(haul_table_indexes *indexes, TupleTableSlot *slot)
{
    haul_indexer *indexer = indexes->indexer;
    uint64 line = *indexer->line; /* moving entries changes that */
    haul_timer timer;
    List *rechecks;
    ListCell *cell;

    prepare_for_rows(indexes);
    indexer->rows++;
    indexes->rows++;
    *indexer->line = line;
    GetPerTupleExprContext(indexer->estate)->ecxt_scantuple = slot;
    restore_toasted_keys(indexes, slot);
    foreach(cell, indexes->batches)
    {
        haul_index_batch *batch = lfirst(cell);

        timer = haul_step_sample(batch->step);
        add_entry(indexer, batch, slot, line);
        haul_step_stop(timer);
    }
    if (indexes->build != NULL)
        haul_rebuild_note_row(indexes->build, slot, line);
    if (indexes->built_rows != NULL)
        ++*indexes->built_rows;
    if (indexes->row_by_row->ri_NumIndices == 0)
        return NIL;

    timer = haul_step_sample(indexes->row_by_row_step);
    rechecks = haul_insert_index_tuples(indexes->row_by_row, slot, indexer->estate);
    haul_step_stop(timer);
    return rechecks;
}

/* Rebuilds the indexes that have been left out so far.  The first one's step gets all the time. */
static void
build_postponed(haul_indexer *indexer)
{
    haul_timer timer = {0};
    ListCell *cell;

    if (indexer->builder.tables == NIL)
        return;
    foreach(cell, indexer->tables)
        if (timer.step == NULL && ((haul_table_indexes *) lfirst(cell))->build != NULL)
            timer = haul_step_start(((haul_table_indexes *) lfirst(cell))->build_step);
    haul_rebuild_all(&indexer->builder);
    haul_step_stop(timer);
}

/* Has a table's rebuilt indexes take further rows one by one, as an index is rebuilt only once. */
static void
switch_to_row_by_row(haul_table_indexes *indexes)
{
    haul_steps *steps = indexes->indexer->steps;
    MemoryContext caller = MemoryContextSwitchTo(indexes->indexer->memory);
    ListCell *name;

    for (int i = 0; i < indexes->table->ri_NumIndices; i++)
    {
        if (indexes->choices[i].method != HAUL_INDEX_BUILD)
            continue;
        indexes->choices[i].method = HAUL_INDEX_ROW_BY_ROW;
        note_varlena_keys(indexes, indexes->table->ri_IndexRelationInfo[i]);
    }
    indexes->row_by_row = select_indexes(indexes, HAUL_INDEX_ROW_BY_ROW);
    indexes->build = NULL;

    indexes->built_rows = haul_steps_new_counter(steps);
    foreach(name, indexes->built_names)
    {
        haul_step *step = haul_step_for(steps, HAUL_STEP_INDEX, lfirst(name),
                                        HAUL_METHOD_ROW_BY_ROW, HAUL_REASON_READER);

        haul_step_count(step, indexes->built_rows);
        if (indexes->row_by_row_step == NULL)
            indexes->row_by_row_step = step;
    }
    MemoryContextSwitchTo(caller);
}

void
haul_indexer_claim(haul_indexer *indexer)
{
    haul_queue_move_entries(&indexer->queue, HAUL_CLAIM_KEYS);
}

void
haul_indexer_flush(haul_indexer *indexer)
{
    ListCell *cell;

    haul_queue_move_entries(&indexer->queue, HAUL_READER);
    if (indexer->builder.tables == NIL)
        return;
    build_postponed(indexer);
    foreach(cell, indexer->tables)
        if (((haul_table_indexes *) lfirst(cell))->build != NULL)
            switch_to_row_by_row(lfirst(cell));
}

/* A build takes a maintenance_work_mem of its own, so the pool's memory is released first. */
void
haul_indexer_finish(haul_indexer *indexer)
{
    haul_queue_move_entries(&indexer->queue, HAUL_END_OF_LOAD);
    haul_queue_end(&indexer->queue);
    build_postponed(indexer);
}
