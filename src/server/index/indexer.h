/*
 * indexer.h: makes the index entries for the rows of one load, by the fastest method that gives
 * stock COPY's result: row by row, in sorted batches, or by rebuilding the index at the end.
 *
 * indexer.c takes each stored row, and serves each index by the method that plan.c has chosen.
 * rebuild.c does the rebuilding.  The entries for a B-tree travel through these files, which use
 * the algorithms of core/index as order.c has described the index to them:
 *
 *   batch.c    takes them in                         queue.c    decides when they move on
 *   sort.c     has helpers make sorted runs          spill.c    has helpers merge runs to disk
 *   insert.c   walks the index with merged runs      leaf.c     places them on one leaf
 *   rewrite.c  builds whole leaves of them           page.c     links those into the tree
 *   unique.c   deals with those whose key is taken
 *
 * The hazards are that leaf.c and page.c change pages which other sessions are using, and that the
 * error about a duplicate must name the earliest line although entries arrive in key order.  Only
 * the steps of tasks run on helpers.
 */
#ifndef HAUL_SERVER_INDEX_INDEXER_H
#define HAUL_SERVER_INDEX_INDEXER_H

#include "nodes/execnodes.h"

#include "core/tuple/packed.h"
#include "server/runtime/steps.h"

/* All of a statement's index work.  Its tables share one budget of memory. */
typedef struct haul_indexer haul_indexer;

/* The indexer's state for one table or partition. */
typedef struct haul_table_indexes haul_table_indexes;

/* What the indexer is told about a table. */
typedef struct haul_indexed_table
{
    ResultRelInfo *table;
    bool was_empty;     /* before the load */
    bool large;         /* enough rows are coming for set-up costs not to matter */
    const char **names; /* of its indexes, for their steps */
    const uint64 *rows; /* counts the table's rows, for those steps */
} haul_indexed_table;

/*
 * Starts an indexer that holds about memory_bytes.  It uses the helpers of the innermost
 * haul_run_guarded(), within which it must be finished.  Before anything that can raise, it sets
 * *line to the line of the row concerned.
 */
haul_indexer *haul_indexer_begin(EState *estate, uint64 *line, haul_steps *steps,
                                 Size memory_bytes);

/*
 * For a heap table with its indexes open and complete, after the BEFORE STATEMENT triggers.  The
 * caller promises that no code of the user's that could see this load's rows runs until
 * haul_indexer_flush() or haul_indexer_finish().
 */
haul_table_indexes *haul_indexer_add_table(haul_indexer *indexer, haul_indexed_table about);

/* Whether the table has a unique key that other sessions could take before the load claims it. */
bool haul_keys_are_contested(const ResultRelInfo *table);

/*
 * Takes a row that is in the heap, at slot->tts_tid, and whose line is in the indexer's *line.
 * Returns the deferrable constraints to check again, as ExecInsertIndexTuples() does.  May use the
 * estate's per-tuple memory, but not reset it.  Each table's rows come in the order of their lines.
 */
List *haul_index_row(haul_table_indexes *indexes, TupleTableSlot *slot);

/*
 * Takes as many of the first rows as it can without a slot, and returns how many.  If that is none,
 * the first row has to go to haul_index_row().
 */
size_t haul_index_rows(haul_table_indexes *indexes, haul_stored_rows rows);

/*
 * Whether a duplicate has turned up.  A row that the caller still holds may be an earlier one, so
 * the error waits until the caller has stored all it has and called haul_indexer_claim().
 */
bool haul_indexer_has_duplicate(const haul_indexer *indexer);

/* Inserts the waiting entries of all unique indexes, and raises the first duplicate's error. */
void haul_indexer_claim(haul_indexer *indexer);

/* Inserts all waiting entries, so that the tables can be read.  More rows may follow. */
void haul_indexer_flush(haul_indexer *indexer);

/* Inserts all waiting entries, and joins the helpers.  After the last row, and before triggers. */
void haul_indexer_finish(haul_indexer *indexer);

#endif
