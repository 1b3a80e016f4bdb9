/*
 * checker.c: collects each table's keys, and has the server check the rows that stay in doubt.
 *
 * The partitions of a table share one set of keys for each constraint that they inherit.  The rows
 * in doubt go into one more set, under their rank and trigger, which sorts them into the order in
 * which the server would have queued their events.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "server/foreign_key/checker.h"
#include "server/foreign_key/encode.h"
#include "server/foreign_key/events.h"
#include "server/foreign_key/probe.h"
#include "server/foreign_key/triggers.h"

/* Rows are taken apart within these numbers of rows and cells, and encoded into so many words. */
#define SLICE_ROWS 128
#define SLICE_CELLS 2048
#define SLICE_WORDS 1024

/* While the keys are checked, the sets and a batch of probes get these eighths of the memory. */
#define SET_EIGHTHS 5
#define PROBE_EIGHTHS 2

/* The server's queue is fired after this many events, so that it does not grow with the input. */
#define EVENTS_PER_FIRING 4096

/* A doubt's key is its row's rank, and a word that has the trigger's position above the TID. */
#define DOUBT_WORDS 2
#define TID_BITS 48

static const char *const doubt_reasons[HAUL_DOUBT_KINDS] = {
    [HAUL_DOUBT_VALUE] =
        "these rows' keys are partly NULL under MATCH FULL, or are long or toasted",
    [HAUL_DOUBT_CAST] = "the key needs a cast to the parent's type, so the server looks up each "
                        "distinct key",
    [HAUL_DOUBT_NO_INDEX] =
        "the parent is no heap with a B-tree for this key's type and collation, "
        "so the server looks up each distinct key",
    [HAUL_DOUBT_PARENT] = "these keys' parent rows were missing, or another session was changing "
                          "them",
};

/* One foreign key, for all the tables that have it. */
typedef struct foreign_key
{
    haul_fk_checker *checker;
    haul_fk_constraint constraint;
    haul_fk_set *set;
    const char *name;
    haul_step *step;
    haul_step *doubt_steps[HAUL_DOUBT_KINDS]; /* made on first use */
} foreign_key;

/* A table's trigger for a foreign key, which the checker has switched off. */
typedef struct held_trigger
{
    foreign_key *key;
    int position; /* in the table's ri_TrigDesc */
    int64 spared; /* the rows that have no event */
    char setting; /* its true tgenabled */
    AttrNumber attributes[FLEXIBLE_ARRAY_MEMBER];
} held_trigger;

struct haul_fk_table
{
    haul_fk_checker *checker;
    int number;
    haul_fk_loaded_rows loaded;
    const uint64 *rows;
    haul_fk_layout layout;
    List *held;
    List *rechecks;  /* the positions of the triggers for rechecks that are due */
    Bitmapset *owed; /* the positions of the triggers whose events have been held back */
    bool has_other_triggers;
};

struct haul_fk_checker
{
    MemoryContext memory;
    ModifyTableState *modify;
    CommandId command;
    haul_steps *steps;
    List *keys;
    List *tables;
    haul_fk_pool pool;
    haul_fk_set *doubts;
};

static Trigger *
trigger_at(const haul_fk_table *table, int position)
{
    return &table->loaded.table->ri_TrigDesc->triggers[position];
}

haul_fk_checker *
haul_fk_checker_begin(ModifyTableState *modify, CommandId command, Size memory_bytes,
                      haul_steps *steps)
{
    MemoryContext memory = AllocSetContextCreate(modify->ps.state->es_query_cxt,
                                                 "pg_haul foreign keys", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    haul_fk_checker *checker = palloc(sizeof(*checker));

    Assert((modify->ps.state->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) == 0);
    *checker =
        (haul_fk_checker){.memory = memory, .modify = modify, .command = command, .steps = steps};
    haul_fk_pool_init(&checker->pool, memory_bytes);
    checker->doubts = haul_fk_set_create(&checker->pool);
    MemoryContextSwitchTo(caller);
    return checker;
}

/* ---- Taking over a table's triggers ---- */

/* Returns the foreign key to which a trigger belongs, made on first use. */
static foreign_key *
key_of(haul_fk_checker *checker, const Trigger *trigger)
{
    Oid root = haul_fk_root_constraint(trigger->tgconstraint);
    foreign_key *key;
    ListCell *cell;

    foreach(cell, checker->keys)
        if (((foreign_key *) lfirst(cell))->constraint.oid == root)
            return lfirst(cell);
    key = palloc0(sizeof(*key));
    key->checker = checker;
    haul_fk_describe(&key->constraint, root);
    key->set = haul_fk_set_create(&checker->pool);
    key->name = get_constraint_name(trigger->tgconstraint);
    key->step =
        haul_step_for(checker->steps, HAUL_STEP_FOREIGN_KEY, key->name, HAUL_METHOD_IN_BULK, NULL);
    checker->keys = lappend(checker->keys, key);
    return key;
}

/* Switches a key's trigger off.  The server tests tgenabled only when it queues an event. */
static void
hold_trigger(haul_fk_table *table, int position)
{
    Trigger *trigger = trigger_at(table, position);
    foreign_key *key = key_of(table->checker, trigger);
    held_trigger *held = palloc(sizeof(*held) + key->constraint.column_count * sizeof(AttrNumber));

    *held = (held_trigger){.key = key, .position = position, .setting = trigger->tgenabled};
    haul_fk_find_attributes(&key->constraint, trigger->tgconstraint, held->attributes);
    for (int i = 0; i < key->constraint.column_count; i++)
        table->layout.count = Max(table->layout.count, held->attributes[i]);
    haul_step_count(key->step, table->rows);
    table->held = lappend(table->held, held);
    table->owed = bms_add_member(table->owed, position);
    trigger->tgenabled = TRIGGER_DISABLED;
}

const char *
haul_fk_checker_add_table(haul_fk_checker *checker, ResultRelInfo *table, bool commit_follows,
                          const uint64 *rows, haul_fk_table **added)
{
    MemoryContext caller = MemoryContextSwitchTo(checker->memory);
    haul_fk_table *self = palloc(sizeof(*self));
    ListCell *cell;

    Assert(table->ri_TrigDesc != table->ri_RelationDesc->trigdesc);
    *self = (haul_fk_table){.checker = checker,
                            .number = list_length(checker->tables),
                            .loaded = {checker->modify->ps.state, table, checker->command},
                            .rows = rows};
    checker->tables = lappend(checker->tables, self);
    for (int i = 0; i < table->ri_TrigDesc->numtriggers; i++)
    {
        const Trigger *trigger = trigger_at(self, i);
        haul_fk_trigger_kind kind = haul_fk_trigger_kind_of(trigger);
        bool is_due = haul_trigger_is_enabled(trigger->tgenabled) &&
                      haul_fk_trigger_is_due(trigger, commit_follows);

        Assert(kind != HAUL_TRIGGER_USER);
        if (kind == HAUL_TRIGGER_KEY && is_due)
            hold_trigger(self, i);
        else if (kind != HAUL_TRIGGER_IDLE)
            self->has_other_triggers = true;
        if (kind == HAUL_TRIGGER_RECHECK && is_due)
            self->rechecks = lappend_int(self->rechecks, i);
    }
    Assert(self->held != NIL);
    haul_fk_layout_init(&self->layout, RelationGetDescr(table->ri_RelationDesc),
                        self->layout.count);
    MemoryContextSwitchTo(caller);

    foreach(cell, self->held)
        if (((held_trigger *) lfirst(cell))->key->constraint.runs_user_code)
            return "a foreign key's cast or operator is not a compiled function";
    *added = self;
    return NULL;
}

bool
haul_fk_table_has_other_triggers(const haul_fk_table *table)
{
    return table->has_other_triggers;
}

/* ---- Collecting keys ---- */

/* Notes that the server has to run one of a row's triggers. */
static void
add_doubt(haul_fk_checker *checker, haul_fk_row row, int position)
{
    uint64 room[HAUL_FK_ENTRY_SIZE(DOUBT_WORDS) / sizeof(uint64)];
    haul_fk_entry *entry = (haul_fk_entry *) room;

    *entry = (haul_fk_entry){row.rank, row.tid, DOUBT_WORDS};
    entry->words[0] = row.rank;
    entry->words[1] = (uint64) position << TID_BITS |
                      (uint64) ItemPointerGetBlockNumber(&row.tid) << 16 |
                      ItemPointerGetOffsetNumber(&row.tid);
    haul_fk_set_add(checker->doubts, entry, 1);
}

/* A haul_fk_doubt_callback, whose owner is a foreign_key. */
static void
doubt_key(void *owner, haul_fk_row row, haul_fk_doubt doubt)
{
    foreign_key *key = owner;
    const haul_fk_table *table = list_nth(key->checker->tables, HAUL_FK_TABLE_OF(row.rank));
    ListCell *cell;

    foreach(cell, table->held)
        if (((held_trigger *) lfirst(cell))->key == key)
            add_doubt(key->checker, row, ((held_trigger *) lfirst(cell))->position);
    if (doubt == HAUL_DOUBT_FIRST_ROW)
        return;
    if (key->doubt_steps[doubt] == NULL)
        key->doubt_steps[doubt] =
            haul_step_for(key->checker->steps, HAUL_STEP_FOREIGN_KEY, key->name,
                          HAUL_METHOD_ROW_BY_ROW, doubt_reasons[doubt]);
    key->doubt_steps[doubt]->rows++;
}

/* A few rows of one table, taken apart. */
typedef struct row_slice
{
    int count;
    const ItemPointerData *tids;
    const uint64 *lines;
    const char *cells[SLICE_CELLS]; /* layout.count for each row */
} row_slice;

/* Adds the slice's keys for one trigger to their set. */
static void
add_keys(const haul_fk_table *table, held_trigger *held, const row_slice *slice)
{
    uint64 room[SLICE_WORDS + HAUL_FK_LONGEST_ENTRY / sizeof(uint64)];
    haul_fk_entry *entry = (haul_fk_entry *) room;
    foreign_key *key = held->key;
    int count = 0;

    held->spared += slice->count;
    for (int row = 0; row < slice->count; row++)
    {
        haul_fk_encoding encoding =
            haul_fk_encode(&key->constraint, held->attributes,
                           &slice->cells[(Size) row * table->layout.count], entry);

        entry->rank = HAUL_FK_RANK(slice->lines[row], table->number);
        entry->tid = slice->tids[row];
        if (unlikely(encoding == HAUL_FK_FOR_SERVER))
            doubt_key(key, (haul_fk_row){entry->rank, entry->tid}, HAUL_DOUBT_VALUE);
        if (encoding != HAUL_FK_ENCODED)
            continue;
        count++;
        entry = haul_fk_entry_after(entry);
        if (unlikely((uint64 *) entry > room + SLICE_WORDS))
        {
            entry = (haul_fk_entry *) room;
            haul_fk_set_add(key->set, entry, count);
            count = 0;
        }
    }
    haul_fk_set_add(key->set, (haul_fk_entry *) room, count);
}

static void
add_slice(haul_fk_table *table, const row_slice *slice)
{
    MemoryContext caller = MemoryContextSwitchTo(table->checker->memory);
    ListCell *cell;

    haul_fk_note_rows(&table->loaded, slice->tids, slice->count);
    foreach(cell, table->held)
    {
        held_trigger *held = lfirst(cell);
        haul_timer timer = haul_step_start(held->key->step);

        /* Code that runs during the load may change session_replication_role. */
        if (haul_trigger_is_enabled(held->setting))
            add_keys(table, held, slice);
        haul_step_stop(timer);
    }
    MemoryContextSwitchTo(caller);
}

void
haul_fk_add_rows(haul_fk_table *table, haul_stored_rows rows)
{
    Size width = table->layout.count;
    Size most = Min(SLICE_CELLS / width, SLICE_ROWS);
    row_slice slice;

    StaticAssertStmt(SLICE_CELLS >= MaxHeapAttributeNumber, "a slice holds a row of any table");
    for (Size first = 0; first < rows.tuples.count; first += slice.count)
    {
        slice.count = (int) Min(rows.tuples.count - first, most);
        slice.tids = (const ItemPointerData *) rows.tids + first;
        slice.lines = rows.lines + first;
        for (int row = 0; row < slice.count; row++)
            haul_fk_cells_of_packed(&table->layout,
                                    rows.tuples.bytes + rows.tuples.starts[first + row],
                                    &slice.cells[row * width]);
        add_slice(table, &slice);
    }
}

void
haul_fk_add_slot(haul_fk_table *table, TupleTableSlot *slot, uint64 line)
{
    row_slice slice;

    slice.count = 1;
    slice.tids = &slot->tts_tid;
    slice.lines = &line;
    haul_fk_cells_of_slot(&table->layout, slot, slice.cells);
    add_slice(table, &slice);
}

List *
haul_fk_hold_rechecks(haul_fk_table *table, ItemPointerData tid, uint64 line, List *rechecks)
{
    ListCell *cell;

    foreach(cell, table->rechecks)
    {
        const Trigger *trigger = trigger_at(table, lfirst_int(cell));
        MemoryContext caller;

        if (!list_member_oid(rechecks, trigger->tgconstrindid) ||
            !haul_trigger_is_enabled(trigger->tgenabled))
            continue;
        rechecks = list_delete_oid(rechecks, trigger->tgconstrindid);
        caller = MemoryContextSwitchTo(table->checker->memory);
        table->owed = bms_add_member(table->owed, lfirst_int(cell));
        add_doubt(table->checker, (haul_fk_row){HAUL_FK_RANK(line, table->number), tid},
                  lfirst_int(cell));
        MemoryContextSwitchTo(caller);
    }
    return rechecks;
}

/* ---- Ending ---- */

/* Why events that were held back can no longer be thinned out, or NULL. */
static const char *
reason_against_probes(const haul_fk_checker *checker, bool commit_follows)
{
    ListCell *cell;

    foreach(cell, checker->tables)
    {
        const haul_fk_table *table = lfirst(cell);

        for (int position = -1; (position = bms_next_member(table->owed, position)) >= 0;)
            if (!haul_fk_trigger_is_due(trigger_at(table, position), commit_follows))
                return "the constraint is deferred, and other code has run during the load";
    }
    return NULL;
}

/*
 * Queues the events of the rows in doubt.  Returns false at a row that can stand for no other.
 * Firing ends a query level and with it the transition tables, so a statement that has any fires
 * nothing.
 */
static bool
queue_doubts(haul_fk_checker *checker)
{
    EState *estate = checker->modify->ps.state;
    bool may_fire = checker->modify->mt_transition_capture == NULL;
    const haul_fk_entry *entry;

    for (uint64 count = 1; (entry = haul_fk_set_next(checker->doubts)) != NULL; count++)
    {
        haul_fk_table *table = list_nth(checker->tables, HAUL_FK_TABLE_OF(entry->rank));
        int position = (int) (entry->words[1] >> TID_BITS);
        ListCell *cell;

        CHECK_FOR_INTERRUPTS();
        if (!haul_fk_row_is_live(&table->loaded, entry->tid))
            return false;
        haul_fk_queue_row(&table->loaded, entry->tid, position);
        foreach(cell, table->held)
            ((held_trigger *) lfirst(cell))->spared -=
                ((held_trigger *) lfirst(cell))->position == position;
        if (may_fire && count % EVENTS_PER_FIRING == 0)
        {
            AfterTriggerEndQuery(estate);
            AfterTriggerBeginQuery();
        }
    }
    return true;
}

/*
 * Has EXPLAIN ANALYZE count a call of each key's trigger for every row.  A partition's triggers may
 * fire under another ResultRelInfo than the one that routing made.
 */
static void
count_spared_calls(const haul_fk_table *table)
{
    ResultRelInfo *firing = ExecGetTriggerResultRel(
        table->loaded.estate, RelationGetRelid(table->loaded.table->ri_RelationDesc), NULL);
    ListCell *cell;

    foreach(cell, table->held)
    {
        const held_trigger *held = lfirst(cell);

        if (firing->ri_TrigInstrument != NULL && held->position < firing->ri_TrigDesc->numtriggers)
            haul_count_trigger_calls(&firing->ri_TrigInstrument[held->position], held->spared);
    }
}

/* Switches the triggers on again, and frees the checker. */
static void
end_checker(haul_fk_checker *checker)
{
    ListCell *table;
    ListCell *held;

    foreach(table, checker->tables)
        foreach(held, ((haul_fk_table *) lfirst(table))->held)
            trigger_at(lfirst(table), ((held_trigger *) lfirst(held))->position)->tgenabled =
                ((held_trigger *) lfirst(held))->setting;
    haul_fk_file_close(&checker->pool.file);
    MemoryContextDelete(checker->memory);
}

const char *
haul_fk_checker_finish(haul_fk_checker *checker, bool commit_follows)
{
    Size eighth = (Size) maintenance_work_mem * 1024 / 8;
    const char *reason = reason_against_probes(checker, commit_follows);
    ListCell *cell;

    if (reason != NULL)
        return reason;
    checker->pool.limit = Max(checker->pool.limit, SET_EIGHTHS * eighth);
    foreach(cell, checker->keys)
    {
        foreign_key *key = lfirst(cell);
        haul_timer timer = haul_step_start(key->step);

        if (!checker->pool.lost_keys)
            haul_fk_probe(&key->constraint, key->set, PROBE_EIGHTHS * eighth, doubt_key, key);
        haul_step_stop(timer);
    }
    haul_fk_set_begin_reading(checker->doubts);
    if (checker->pool.lost_keys)
        return "the distinct keys fit neither in maintenance_work_mem nor in a quarter of "
               "temp_file_limit";
    if (!queue_doubts(checker))
        return "code that ran during the load has deleted or updated some of its rows";
    foreach(cell, checker->tables)
        if (checker->modify->ps.state->es_instrument != 0)
            count_spared_calls(lfirst(cell));
    end_checker(checker);
    return NULL;
}

void
haul_fk_checker_give_up(haul_fk_checker *checker)
{
    ListCell *cell;
    ListCell *held;

    foreach(cell, checker->tables)
    {
        haul_fk_table *table = lfirst(cell);

        haul_fk_queue_all_rows(&table->loaded, table->owed);
        foreach(held, table->held)
            haul_step_move(((held_trigger *) lfirst(held))->key->step, NULL, table->rows);
    }
    end_checker(checker);
}
