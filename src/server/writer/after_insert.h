/*
 * after_insert.h: the one stage for "this row is stored", whichever method stored it.
 *
 * Index entries, AFTER ROW triggers and foreign keys hang on this stage, in that order.
 */
#ifndef HAUL_SERVER_WRITER_AFTER_INSERT_H
#define HAUL_SERVER_WRITER_AFTER_INSERT_H

#include "core/tuple/packed.h"
#include "server/foreign_key/checker.h"
#include "server/index/indexer.h"
#include "server/writer/context.h"

/* The stage for one table or partition.  target.c and foreign_keys.c set the fields. */
typedef struct haul_after_insert
{
    haul_insert_context *context;
    ResultRelInfo *table;
    haul_table_indexes *bulk_indexes; /* NULL if the server indexes each row at once */
    haul_step *index_step;            /* times the server's indexing */
    haul_fk_table *keys;              /* NULL unless foreign keys are checked in bulk */
    TupleTableSlot *tuple_slot;       /* for the rows of a store */

    /* Counters of haul.last_steps(). */
    uint64 *rows;
    uint64 *method_rows; /* the rows that the present insert method has taken */
} haul_after_insert;

/* Whether the trigger manager has to be told of each row that is stored in the table. */
static inline bool
haul_has_after_row_triggers(const ResultRelInfo *table)
{
    const TriggerDesc *triggers = table->ri_TrigDesc;

    return triggers != NULL && (triggers->trig_insert_after_row || triggers->trig_insert_new_table);
}

/* Whether haul_after_insert_row() has anything to do for the table's rows. */
static inline bool
haul_has_after_insert_work(const ResultRelInfo *table)
{
    return table->ri_NumIndices > 0 || haul_has_after_row_triggers(table);
}

/* Indexes the row at slot->tts_tid and queues its triggers.  The position must be at its line. */
void haul_after_insert_row(const haul_after_insert *stage, TupleTableSlot *slot);

/* Does the same for a store's tuple or tuples.  These two leave the position as they found it. */
void haul_after_insert_tuple(const haul_after_insert *stage, HeapTuple tuple, uint64 line);
void haul_after_insert_rows(const haul_after_insert *stage, haul_stored_rows rows);

/* Counts rows as processed.  Rows for pages count when they are queued, others once stored. */
void haul_after_insert_count(const haul_after_insert *stage, uint64 rows);

#endif
