/*
 * writer.h: the table writer, which puts rows into a table as the executor would, only faster.
 *
 * The writer knows nothing of where its rows come from.  Its caller sets up an executor state,
 * fires the statement triggers, and hands over rows that have all their values.  Each row then
 * passes these stages, which are those of CopyFrom() and ExecInsert():
 *
 *   1. before_insert.c  partition routing, BEFORE ROW triggers, generated columns, constraints
 *   2. target.c         storing, by the method that method.c has chosen for the row's table:
 *                         multi_insert.c   the server's own routines, for any kind of table
 *                         ../heap          whole pages, for a heap
 *   3. after_insert.c   index entries and foreign keys (in bulk through ../index and
 *                       ../foreign_key), AFTER ROW triggers, counts
 *
 * writer.c drives the stages, and decides when the rows that are held back must be written.  A
 * caller that has formed tuples already can add a whole run of them, which skips the first stage.
 * If the table needs that stage, the core must have done its work instead (prover.c).  A caller
 * whose rows come in slots makes its runs with slot_run.h and pack.c.
 *
 * The hazard is that user code sees a row arrive later than it would have without pg_haul.  So rows
 * are held back only while volatility.c finds no code that could tell.
 *
 * Everything here runs on the main thread, and allocates in the memory context that is current,
 * which must last until haul_writer_end().
 */
#ifndef HAUL_SERVER_WRITER_WRITER_H
#define HAUL_SERVER_WRITER_WRITER_H

#include "core/tuple/tuple_chunk.h"
#include "server/writer/context.h"

typedef struct haul_table_writer haul_table_writer;

/* Starts a writer, before the BEFORE STATEMENT triggers.  The table's indexes must be open. */
haul_table_writer *haul_writer_begin(const haul_writer_options *options);

/* Tells the writer of a load that has grown.  Past pg_haul.min_bytes, tables go over to pages. */
void haul_writer_expect(haul_table_writer *writer, haul_load_size size);

/* Whether the load has reached pg_haul.min_bytes, or is known to be that large. */
bool haul_writer_is_large(const haul_table_writer *writer);

/* Whether user code may run between any two rows, so that every table takes them one by one. */
bool haul_writer_goes_row_by_row(const haul_table_writer *writer);

/* Whether the tuples of runs would be dropped unread, so that they need not be formed. */
bool haul_writer_discards_runs(const haul_table_writer *writer);

/*
 * Whether haul_writer_add_run() may be called.  haul_writer_expect() and
 * haul_writer_stop_holding_keys() can change the answer.
 */
bool haul_writer_takes_runs(haul_table_writer *writer);

/*
 * Adds tuples that need no toasting and break no NOT NULL constraint.  Tuple i comes from line
 * first_line + lines[i].
 */
void haul_writer_add_run(haul_table_writer *writer, haul_tuple_run tuples, uint64 first_line,
                         const uint32 *lines);

/*
 * Compiles the table's domains, generated columns, constraints and partition key for the threads
 * that follow the plan.  Once, when the load is large.  `against_runs` is NULL, or says why the
 * caller will add each row by itself.
 */
void haul_writer_compile_checks(haul_table_writer *writer, haul_tuple_chunk_plan *plan,
                                const char *against_runs);

/* Turns to a chunk that was formed by that plan.  The next three functions are about its rows. */
void haul_writer_begin_chunk(haul_table_writer *writer, haul_tuple_chunk *chunk);

/*
 * Returns the first row from `row` on, and before `end`, that is flagged or that the core has not
 * proved good; or else `end`.  The rows must have their defaults.
 */
size_t haul_writer_next_unproved(haul_table_writer *writer, size_t row, size_t end);

/*
 * Adds the proved rows from `row` to `end`, each to its partition.  The chunk's lines count from
 * `first_line`.  A row's input counts toward HAUL_BUFFERED_BYTES, less `uncounted` bytes.
 */
void haul_writer_add_proved(haul_table_writer *writer, size_t row, size_t end, uint64 first_line,
                            size_t uncounted);

/* Returns the step for a value whose domain the server checks.  NULL until checks are compiled. */
haul_step *haul_writer_domain_step(haul_table_writer *writer, size_t column);

/*
 * Adds the row at the caller's position.  The caller resets the executor's per-tuple memory between
 * rows, and may reuse the slot afterwards.  Returns NULL, or under options.takes_over why the row
 * is refused.  A refused row has only been routed, and haul_writer_finish() must come next.
 */
const char *haul_writer_add_row(haul_table_writer *writer, haul_pending_row row);

/*
 * A unique key is claimed when it enters its index; until then another session can take it.  The
 * caller should claim the keys of held rows when that is due, and before it waits for more input.
 * A claim is due when keys have waited for most of a second, and when a duplicate has turned up,
 * whose error the claim then raises.
 */
bool haul_writer_has_unclaimed_keys(const haul_table_writer *writer);
bool haul_writer_claim_is_due(const haul_table_writer *writer);
void haul_writer_claim_keys(haul_table_writer *writer);

/* For a caller that cannot tell when it will wait: no key is left unclaimed from now on. */
void haul_writer_stop_holding_keys(haul_table_writer *writer, const char *reason);

/* Puts every row in its table and indexes, and queues its triggers.  Before the AFTER triggers. */
void haul_writer_finish(haul_table_writer *writer);

/*
 * Checks the foreign keys that were collected, after haul_writer_finish() and before the AFTER
 * STATEMENT triggers are queued.  The statement must store no further row.  This can raise a key's
 * error, which has no line in its context.  A caller that leaves this out must end the writer
 * before the triggers fire, and the server then checks each row.
 */
void haul_writer_check_foreign_keys(haul_table_writer *writer);

/* Releases the tables' buffers and slots, after the AFTER triggers. */
void haul_writer_end(haul_table_writer *writer);

#endif
