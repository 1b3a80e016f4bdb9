/*
 * filter.c: collects rows and their keys in batches, has those judged, and spools what is left.
 *
 * While the keys rise, a batch is judged when it still fits in the processor's cache.  Otherwise it
 * grows to a part of maintenance_work_mem, so that its sorted keys lie close together in the index.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/itup.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "server/compat/executor.h"
#include "server/index/order.h"
#include "server/runtime/guard.h"
#include "server/upsert/filter.h"
#include "server/upsert/match.h"
#include "server/upsert/spool.h"

#define SMALLEST_BATCH_BYTES ((Size) 256 << 10)
#define LARGEST_BATCH_BYTES ((Size) 256 << 20)
#define MEMORY_SHARE 4

/* How many rows of a run are added at a time. */
#define ROWS_AT_ONCE 256

struct haul_filter
{
    haul_guarded_resource resource;
    haul_row_position *position;
    haul_upsert_tables tables;
    haul_matcher matcher;
    haul_spool *spool;
    haul_filter_totals totals;

    haul_key_order order;
    haul_entry_former *former; /* NULL if only the server can make the keys' entries */
    haul_repeats *repeats;     /* NULL if the keys are not known before the rows' turn */

    /* The batch. */
    haul_buffer rows;
    haul_buffer offsets; /* a size_t for each of those */
    haul_buffer entries; /* one for each row, with the row's number as its line */
    uint64 first_number;
    size_t count;
    bool was_scattered;    /* the previous batch was unsorted, or went to several partitions */
    haul_buffer workspace; /* for judge_batch() */
};

static void
free_batch(void *argument)
{
    haul_filter *self = argument;

    haul_buffer_free(&self->rows);
    haul_buffer_free(&self->offsets);
    haul_buffer_free(&self->entries);
    haul_buffer_free(&self->workspace);
    haul_buffer_free(&self->matcher.found);
}

/*
 * Sets the order of the keys, their former and key_is_generated.  Returns whether the keys are
 * known as the rows arrive, which they are not if they may need a delayed value.
 */
static bool
prepare_keys(haul_filter *self, Relation table, const Bitmapset *delayed)
{
    Relation index = self->tables.index;
    bool is_delayed = false;

    haul_describe_key_order(index, &self->order);
    for (int i = 0; i < self->order.key_count; i++)
    {
        int attribute = index->rd_index->indkey.values[i] - 1;

        self->matcher.key_is_generated |=
            TupleDescAttr(RelationGetDescr(table), attribute)->attgenerated != '\0';
        is_delayed |= bms_is_member(attribute, delayed);
    }
    if (self->matcher.key_is_generated)
        return delayed == NULL;

    /* The entries need none of the index's INCLUDE columns. */
    self->former = haul_describe_former(table, index, BuildIndexInfo(index), &self->order);
    if (self->former != NULL)
        self->former->column_count = self->order.key_count;
    return !is_delayed;
}

haul_filter *
haul_filter_create(const haul_conflict_insert *statement, const Bitmapset *delayed,
                   haul_row_position *position, haul_steps *steps)
{
    haul_filter *self = palloc(sizeof(*self));
    EState *estate = statement->modify->ps.state;
    Relation table = statement->clause.table;
    Oid index = linitial_oid(castNode(ModifyTable, statement->modify->ps.plan)->arbiterIndexes);

    *self = (haul_filter){
        .resource = {free_batch, self},
        .position = position,
        .tables = {statement, index_open(index, RowExclusiveLock), steps},
        .matcher = {.estate = estate,
                    .order = &self->order,
                    .slot = haul_add_slot(estate, RelationGetDescr(table), &TTSOpsHeapTuple),
                    .line = &position->line,
                    .updates = statement->compared != NIL},
        .spool = haul_spool_create()};
    haul_guard_resource(&self->resource);
    if (delayed != NULL)
        self->tables.reason = "a volatile default has to be made in its row's turn, as it may read "
                              "the table, or a CHECK or a BEFORE INSERT trigger may look at it";
    if (prepare_keys(self, table, delayed))
        self->repeats = haul_repeats_create(&self->order);
    return self;
}

/* ---- Judging a batch ---- */

/* Puts a row into the matcher's slot, and returns the table to which it belongs. */
static haul_upsert_table *
route_row(haul_filter *self, const haul_upsert_row *row)
{
    self->position->line = row->line;
    ResetPerTupleExprContext(self->matcher.estate);
    return haul_upsert_table_of(
        &self->tables, haul_upsert_row_store(row, &self->matcher.tuple, self->matcher.slot));
}

/* Finds each row's table, and returns those tables, each with its part of the room for keys. */
static List *
route_batch(haul_filter *self, haul_upsert_row *const *rows, haul_upsert_table **tables,
            const haul_index_entry **keys)
{
    bool is_partitioned = self->tables.statement->modify->mt_partition_tuple_routing != NULL;
    List *used = NIL;
    ListCell *cell;

    for (size_t i = 0; i < self->count; i++)
    {
        tables[i] = i == 0 || is_partitioned ? route_row(self, rows[i]) : tables[0];
        if (tables[i]->batch_rows++ == 0)
            used = lappend(used, tables[i]);
    }
    foreach(cell, used)
    {
        haul_upsert_table *table = lfirst(cell);

        table->keys = keys;
        table->key_count = 0;
        keys += table->batch_rows;
    }
    return used;
}

/* Gives each table its rows' keys.  A row that another of the batch replaces needs no look-up. */
static void
share_out_keys(const haul_filter *self, haul_sorted_keys sorted, haul_upsert_row *const *rows,
               haul_upsert_table *const *tables)
{
    const char *end = sorted.run->entries + sorted.run->length;

    for (const char *next = sorted.run->entries; next < end;)
    {
        const haul_index_entry *key = (const haul_index_entry *) next;
        size_t row = key->line - self->first_number;

        next += haul_entry_size(key);
        if (sorted.has_repeats && next < end &&
            haul_entry_repeats(&self->order, key, (const haul_index_entry *) next))
            rows[row]->verdict = HAUL_VERDICT_SETTLED;
        else
            tables[row]->keys[tables[row]->key_count++] = key;
    }
}

/* Sorts the batch's keys, and sets the verdicts of the rows whose tables allow that. */
static void
judge_batch(haul_filter *self, haul_upsert_row *const *rows, haul_upsert_table **tables,
            const haul_index_entry **keys)
{
    List *used = route_batch(self, rows, tables, keys);
    haul_timer timer = haul_step_start(tables[0]->step);
    haul_sorted_keys sorted = haul_repeats_add(self->repeats, &self->entries);
    ListCell *cell;

    self->was_scattered = !sorted.continue_in_order || list_length(used) > 2;
    share_out_keys(self, sorted, rows, tables);
    foreach(cell, used)
    {
        haul_upsert_table *table = lfirst(cell);

        if (table->reason == NULL)
            haul_match_rows(&self->matcher, table, rows, self->first_number);
        table->step->rows += table->batch_rows;
        table->batch_rows = 0;
    }
    list_free(used);
    haul_step_stop(timer);
}

/* Judges the batch, and spools the rows that are not settled. */
static void
end_batch(haul_filter *self)
{
    haul_row_position callers = *self->position;
    size_t count = self->count;
    haul_upsert_row **rows;

    if (count == 0)
        return;
    self->workspace.length = 0;
    rows = haul_buffer_extend(&self->workspace, 3 * count * sizeof(void *));
    for (size_t i = 0; i < count; i++)
        rows[i] = (haul_upsert_row *) (self->rows.data + ((size_t *) self->offsets.data)[i]);

    self->position->has_text = false;
    if (self->repeats != NULL)
        judge_batch(self, rows, (haul_upsert_table **) (rows + count),
                    (const haul_index_entry **) (rows + 2 * count));
    else
        haul_step_for(self->tables.steps, HAUL_STEP_PROBE, NameStr(self->tables.steps->table),
                      HAUL_METHOD_ROW_BY_ROW, self->tables.reason)
            ->rows += count;

    for (size_t i = 0; i < count; i++)
    {
        self->totals.rows[rows[i]->verdict]++;
        if (rows[i]->verdict == HAUL_VERDICT_NEW)
            self->totals.new_bytes += rows[i]->length;
        if (rows[i]->verdict != HAUL_VERDICT_SETTLED)
            haul_spool_add(self->spool, rows[i]);
    }
    self->first_number += count;
    self->count = self->rows.length = self->offsets.length = self->entries.length = 0;
    *self->position = callers;
}

/* ---- Adding rows ---- */

static inline void
end_batch_if_full(haul_filter *self)
{
    Size bytes = self->rows.length + self->entries.length;
    Size most = Min((Size) maintenance_work_mem * 1024 / MEMORY_SHARE, LARGEST_BATCH_BYTES);

    if (bytes >= SMALLEST_BATCH_BYTES && (bytes >= most || !self->was_scattered))
        end_batch(self);
}

/* Adds a row to the batch, and returns it for the caller to write the tuple. */
static inline haul_upsert_row *
add_row(haul_filter *self, size_t length, uint64 line)
{
    haul_upsert_row header = {self->first_number + self->count++, line, (uint32) length};
    haul_upsert_row *row;

    *(size_t *) haul_buffer_extend(&self->offsets, sizeof(size_t)) = self->rows.length;
    row = haul_buffer_extend(&self->rows, haul_upsert_row_size(&header));
    *row = header;
    return row;
}

/* Gets the values of a row's key as its table has them, and NULLs for any INCLUDE columns. */
static void
get_key(haul_filter *self, const haul_upsert_row *row, Datum *values, bool *nulls)
{
    Relation index = self->tables.index;
    TupleTableSlot *slot = haul_upsert_row_store(row, &self->matcher.tuple, self->matcher.slot);

    /* Each partition has an expression of its own for a generated column. */
    if (self->matcher.key_is_generated)
    {
        const haul_upsert_table *table = route_row(self, row);

        index = table->index;
        slot =
            haul_upsert_table_proposes(table, self->matcher.estate, slot, /* generates = */ true);
    }
    memset(nulls, true, INDEX_MAX_KEYS);
    for (int i = 0; i < self->order.key_count; i++)
        values[i] = slot_getattr(slot, index->rd_index->indkey.values[i], &nulls[i]);
}

/* Has the server make the entry of a row's key. */
static void
add_entry(haul_filter *self, const haul_upsert_row *row)
{
    Datum values[INDEX_MAX_KEYS];
    bool nulls[INDEX_MAX_KEYS];
    IndexTuple tuple;
    haul_index_entry *entry;

    get_key(self, row, values, nulls);
    tuple = index_form_tuple(RelationGetDescr(self->tables.index), values, nulls);
    entry = haul_buffer_extend(&self->entries,
                               offsetof(haul_index_entry, tuple) + IndexTupleSize(tuple));
    memcpy((char *) entry + offsetof(haul_index_entry, tuple), tuple, IndexTupleSize(tuple));
    entry->line = row->number;
    entry->prefix = haul_key_prefix(&self->order, &entry->tuple);
    pfree(tuple);
}

/* Whether the core can make the entries of all the run's keys. */
static inline bool
core_takes(const haul_filter *self, haul_tuple_run tuples)
{
    if (self->repeats == NULL || self->former == NULL)
        return false;
    for (size_t i = 0; self->former->has_varlena && i < tuples.count; i++)
        if (!haul_former_takes_row(self->former, tuples.bytes + tuples.starts[i]))
            return false;
    return true;
}

/* Adds up to ROWS_AT_ONCE packed tuples. */
static void
add_part_of_run(haul_filter *self, haul_tuple_run tuples, uint64 first_line, const uint32 *lines)
{
    static const haul_tid no_tids[ROWS_AT_ONCE];
    const haul_stamp no_stamp = {0};
    uint64 numbers[ROWS_AT_ONCE];
    bool is_for_core = core_takes(self, tuples);

    for (size_t i = 0; i < tuples.count; i++)
    {
        const char *packed = tuples.bytes + tuples.starts[i];
        haul_upsert_row *row =
            add_row(self, haul_packed_tuple_length(packed), first_line + lines[i]);

        haul_unpack(row->tuple, packed, &no_stamp, InvalidOffsetNumber);
        numbers[i] = row->number;
        if (!is_for_core && self->repeats != NULL)
        {
            self->position->line = row->line;
            add_entry(self, row);
        }
    }
    if (is_for_core &&
        !haul_form_entries(self->former, (haul_stored_rows){tuples, no_tids, numbers},
                           &self->entries))
        haul_raise_out_of_memory();
    end_batch_if_full(self);
}

void
haul_filter_add_run(haul_filter *self, haul_tuple_run tuples, uint64 first_line,
                    const uint32 *lines)
{
    CHECK_FOR_INTERRUPTS();
    for (size_t first = 0; first < tuples.count; first += ROWS_AT_ONCE)
        add_part_of_run(self,
                        haul_tuple_run_part(tuples, first, Min(tuples.count - first, ROWS_AT_ONCE)),
                        first_line, lines + first);
}

void
haul_filter_add_row(haul_filter *self, haul_pending_row pending)
{
    bool must_free;
    HeapTuple tuple = ExecFetchSlotHeapTuple(pending.slot, /* materialize = */ false, &must_free);
    haul_upsert_row *row = add_row(self, tuple->t_len, self->position->line);

    memcpy(row->tuple, tuple->t_data, tuple->t_len);
    if (must_free)
        heap_freetuple(tuple);
    if (self->repeats != NULL)
        add_entry(self, row);
    end_batch_if_full(self);
}

haul_filter_totals
haul_filter_finish(haul_filter *self)
{
    end_batch(self);
    haul_release_resource(&self->resource);
    if (self->repeats != NULL)
        self->totals.replaced = haul_repeats_find(self->repeats);
    self->totals.all_rows = self->first_number;
    self->totals.minds_order = self->tables.mind_order;
    return self->totals;
}

/* ---- Reading rows ---- */

void
haul_filter_rewind(haul_filter *self)
{
    haul_spool_rewind(self->spool);
    if (self->repeats != NULL)
        haul_repeats_rewind(self->repeats);
}

const haul_upsert_row *
haul_filter_next(haul_filter *self, haul_repetition *repetition)
{
    const haul_upsert_row *row = haul_spool_next(self->spool);

    CHECK_FOR_INTERRUPTS();
    *repetition = row != NULL && self->repeats != NULL ? haul_repeats_of(self->repeats, row->number)
                                                       : HAUL_KEY_IS_ALONE;
    return row;
}

const haul_upsert_table *
haul_filter_table_of(haul_filter *self, const haul_upsert_row *row)
{
    return route_row(self, row);
}

/*
 * ExecBRInsertTriggers() leaves its row in the slot that ExecInsert() gave it.  Only a heap's slot
 * is sure to have that row still.
 */
void
haul_filter_check_key(haul_filter *self, const haul_upsert_row *row)
{
    const haul_upsert_table *table = route_row(self, row); /* which fills matcher.slot */
    const ResultRelInfo *root = self->tables.statement->modify->rootResultRelInfo;
    const TriggerDesc *triggers = table->info->ri_TrigDesc;
    TupleTableSlot *taken =
        table->map != NULL ? table->info->ri_PartitionTupleSlot : root->ri_newTupleSlot;
    TupleTableSlot *given;

    if (triggers == NULL || !triggers->trig_insert_before_row)
        return;
    given = haul_upsert_table_proposes(table, self->matcher.estate, self->matcher.slot,
                                       self->matcher.key_is_generated);
    if (TTS_IS_BUFFERTUPLE(taken) && haul_rows_have_same_key(table, taken, given))
        return;
    ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
            errmsg("a trigger changed a key that several rows of the input have"),
            errdetail("Only the last of those rows is loaded, and the trigger might have given the "
                      "others keys of their own."),
            errhint("Remove the repeated keys from the input, or load it without ON_CONFLICT."));
}

void
haul_filter_close(haul_filter *self)
{
    haul_spool_close(self->spool);
    if (self->repeats != NULL)
        haul_repeats_close(self->repeats);
    index_close(self->tables.index, NoLock);
}
