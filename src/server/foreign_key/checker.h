/*
 * checker.h: checks the foreign keys of one load in bulk, and an overview of this folder.
 *
 * The server queues a trigger event for each row and key, and runs a query for each event.  The
 * checker switches those triggers off in the statement's own copy of them, and does this instead:
 *
 *   1. encode.c    turns each stored row's key into words
 *   2. key_set.c   keeps each distinct key with its first row, and sorts the keys (radix.c, runs.c)
 *   3. probe.c     at the end of the load, takes each key through
 *                    parent.c     to its partition,
 *                    lookup.c     to its index entries, and
 *                    row_lock.c   to its parent row, which is locked FOR KEY SHARE
 *   4. events.c    queues the first row of each key that was not proved, in the order of the input
 *
 * So every error and every long wait is the server's own.  constraint.c reads the catalogs, and
 * triggers.c and timing.c say which triggers may be switched off.
 *
 * The hazard is in step 4, where one row stands for all that have its key.  The server skips the
 * event of a row that has been deleted.  So no user code may run between that step and the event,
 * and if code has deleted such a row before, the checker queues the events of all rows after all.
 *
 * All of this runs on the main thread.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_CHECKER_H
#define HAUL_SERVER_FOREIGN_KEY_CHECKER_H

#include "nodes/execnodes.h"

#include "core/tuple/packed.h"
#include "server/runtime/steps.h"

/* All of a statement's foreign keys. */
typedef struct haul_fk_checker haul_fk_checker;

/* The checker's state for one table or partition. */
typedef struct haul_fk_table haul_fk_table;

/*
 * `command` stamps the rows.  The keys take `memory_bytes` during the load, and
 * maintenance_work_mem while they are checked.  The statement must fire its own triggers.
 */
haul_fk_checker *haul_fk_checker_begin(ModifyTableState *modify, CommandId command,
                                       Size memory_bytes, haul_steps *steps);

/*
 * Takes over the table's keys that are due, and sets *added.  Or returns why no key of the
 * statement can be taken, and the caller must then give up.  The table has such keys, and has
 * passed haul_reason_against_bulk_keys().  `rows` counts its rows, for the steps.
 */
const char *haul_fk_checker_add_table(haul_fk_checker *checker, ResultRelInfo *table,
                                      bool commit_follows, const uint64 *rows,
                                      haul_fk_table **added);

/* Whether the table has AFTER ROW triggers that the checker has left on. */
bool haul_fk_table_has_other_triggers(const haul_fk_table *table);

/* Takes the keys of rows that are in the heap.  Every row of the table must be given. */
void haul_fk_add_rows(haul_fk_table *table, haul_stored_rows rows);
void haul_fk_add_slot(haul_fk_table *table, TupleTableSlot *slot, uint64 line);

/*
 * Holds back the events for a row's `rechecks`, the result of ExecInsertIndexTuples(), so that they
 * fire in order with the keys' events.  Returns the part of that list which the caller must queue.
 */
List *haul_fk_hold_rechecks(haul_fk_table *table, ItemPointerData tid, uint64 line, List *rechecks);

/*
 * Checks all the keys, switches the triggers on again, and frees the checker.  The indexes must be
 * complete, no row may follow, and the AFTER STATEMENT triggers must not be queued yet.  May fire
 * the events that are queued so far.  Returns NULL, or else why the caller must give up instead.
 */
const char *haul_fk_checker_finish(haul_fk_checker *checker, bool commit_follows);

/* Queues the events of all rows so far, switches the triggers on again, and frees the checker. */
void haul_fk_checker_give_up(haul_fk_checker *checker);

#endif
