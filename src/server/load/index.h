/*
 * index.h: makes the index entries for the rows of one load, by the fastest way that gives stock
 * COPY's result: row by row, in sorted batches, or by building the indexes at the end.
 */
#ifndef HAUL_INDEX_H
#define HAUL_INDEX_H

#include "nodes/execnodes.h"

/* All of a statement's index work.  Its tables share one maintenance_work_mem. */
typedef struct haul_indexer haul_indexer;

/* The part of it for one table or partition. */
typedef struct haul_table_indexes haul_table_indexes;

/* Before anything that can raise, the indexer sets *line to the line of the row concerned. */
haul_indexer *haul_indexer_begin(EState *estate, uint64 *line);

/*
 * For a heap table with its indexes open and complete, after the BEFORE STATEMENT triggers.  The
 * caller promises that no code of the user's that could see this load's rows runs until
 * haul_indexer_flush() or haul_indexer_finish().  `was_empty` is about the table before the load,
 * and `large` says that enough rows are coming for set-up costs not to matter.
 */
haul_table_indexes *haul_indexer_add_table(haul_indexer *indexer, ResultRelInfo *table,
                                           bool was_empty, bool large);

/*
 * Takes a row that is in the heap, at slot->tts_tid.  Returns the deferrable constraints to check
 * again, as ExecInsertIndexTuples does.  May use the estate's per-tuple memory, but not reset it.
 * Each table's rows come in the order of their lines.
 */
List *haul_index_row(haul_table_indexes *indexes, TupleTableSlot *slot, uint64 line);

/*
 * Whether a duplicate has turned up.  A row that the caller still holds may be an earlier one, so
 * the error waits until the caller has stored all it has and called haul_indexer_flush().
 */
bool haul_indexer_wants_flush(const haul_indexer *indexer);

/* Makes every entry that is still owed, so that the tables can be read; more rows may follow. */
void haul_indexer_flush(haul_indexer *indexer);

/* The same, once all rows are in the heap and before the AFTER triggers. */
void haul_indexer_finish(haul_indexer *indexer);

#endif
