/*
 * merge.h: puts rows into a table by way of a temporary one, for the loads that COPY cannot do.
 *
 * Four kinds of load need that:
 *
 * - --on-conflict;
 * - --replace of a table that others refer to, where deleting a row and adding it again would
 *   break or cascade into them;
 * - --rejects with a table that refers to itself, where a row may need one from much later;
 * - a load into a view, as COPY counts even the rows that the view's trigger drops.
 *
 * The caller copies rows into the temporary table, the stage, as haul_merge_target() describes.
 * haul_merge_apply() then moves them into the destination with one statement.  If the server
 * refuses that statement, ever fewer rows are tried at once until each bad row stands alone.
 *
 *     merge.c              the order of the steps, with and without --replace
 *       merge_plan.h       what the steps share, with their memory
 *       stage_table.c      creates the stage, and sets aside rows that repeat a key
 *       key.c              reads the unique indexes, and writes comparisons of keys
 *       sync.c             the order of the steps and the safeguards, for --delete-missing
 *       old_rows.c         deletes the rows that the input no longer has
 *       apply.c            searches for the bad rows, and counts every row
 *         dependency_order.c   sorts rows that refer to each other
 *         swap.c           lets rows exchange unique values
 *         attempt.c        runs one statement under a savepoint, and again after a lost race
 *           merge_sql.c    writes the statements
 *     empty.c              empties a table for --truncate, and for --replace without a merge
 *
 * A merge uses one connection, inside the caller's transaction and with the destination locked, and
 * starts no thread.  The hazards are other sessions that write the same keys (attempt.c), triggers
 * that change or drop rows (merge_sql.c), and foreign keys that would cascade (old_rows.c).  Where
 * the table cannot be made right, the merge throws, and the caller must roll back.
 */
#ifndef HAUL_MERGE_MERGE_H
#define HAUL_MERGE_MERGE_H

#include "cli/db/copy_target.h"
#include "cli/db/destination.h"
#include "cli/db/server_error.h"

/*
 * What becomes of a row whose key is in the table.  The order is that of --on-conflict's choices.
 */
typedef enum haul_conflict
{
    HAUL_CONFLICT_FAIL,
    HAUL_CONFLICT_SKIP,
    HAUL_CONFLICT_UPDATE
} haul_conflict;

typedef struct haul_merge_options
{
    haul_conflict on_conflict;
    const char *key; /* columns to match rows on, as "a, b"; or NULL for the primary key */
    bool replace;    /* the table is to end with the staged rows and no others */
    bool truncate;   /* the caller empties the table first */
    bool saves_rejects;
    bool splits_copy; /* an input takes several COPY statements, as it does under --set */

    /* With HAUL_CONFLICT_UPDATE: the rows of a slice that no staged row matches are deleted. */
    bool delete_missing;
    const char *slice;    /* the user's SQL condition, or NULL for the whole table */
    int64_t most_deletes; /* negative for any number */
    bool allow_empty;     /* the deletions may leave the slice without a row */

    /*
     * Takes each staged row that is refused, and throws if that is to end the load.  `original` is
     * the value of the target's original_column, and is empty without saves_rejects.
     */
    void (*reject)(void *owner, int64_t position, const haul_row_error *error, const char *original,
                   size_t length);

    /* Whether the load has rejected any row so far, staged or not. */
    bool (*has_rejected)(void *owner);
    void *owner;
} haul_merge_options;

/*
 * What one haul_merge_apply() did.  Each staged row that is not rejected is in exactly one of the
 * counts other than `deleted`.
 */
typedef struct haul_merge_counts
{
    uint64_t inserted, updated;
    uint64_t unchanged;   /* the table already had the row's values */
    uint64_t passed_over; /* another row had the key: a later one, or the table's under "skip" */
    uint64_t dropped;     /* a trigger or a foreign server did not store the row */
    uint64_t deleted;     /* old rows of the table, under `replace` or `delete_missing` */
} haul_merge_counts;

void haul_merge_counts_add(haul_merge_counts *sum, const haul_merge_counts *more);

typedef struct haul_merge haul_merge;

/* Whether a load with these options matches its rows with the table's on a key. */
bool haul_merge_matches_rows(const haul_merge_options *options,
                             const haul_destination *destination);

/*
 * Creates a merge for the current transaction, or returns NULL if COPY can put the rows straight
 * into the destination.  The destination must outlive the merge.  Throws if rows are to be matched
 * and the table lacks the key.  The merge is a remembered resource, so the end of haul_try() frees
 * it.
 */
haul_merge *haul_merge_create(PGconn *connection, const haul_destination *destination,
                              const haul_merge_options *options);

/* Says where to copy the rows.  The result lasts as long as the merge. */
const haul_copy_target *haul_merge_target(const haul_merge *merge);

/*
 * Whether the merge means no more than an INSERT ... ON CONFLICT of rows whose keys are known
 * beforehand, into a table that COPY can write to.
 */
bool haul_merge_is_plain_upsert(const haul_merge *merge);

/* For such a merge, the options that make the extension's COPY do the same; from malloc. */
char *haul_merge_copy_options(const haul_merge *merge);

/*
 * Starts over in each transaction after the first, once the destination has been refreshed, and
 * after a rollback to before the first input.
 */
void haul_merge_begin_transaction(haul_merge *merge);

/*
 * Whether the staged rows must be applied before another input is added.  Here and below, `columns`
 * has a flag for each of the destination's columns, which is set if the input has that column.
 * Under delete_missing all the rows are applied at once, so this throws rather than return true.
 */
bool haul_merge_must_apply_before(const haul_merge *merge, const bool *columns);

/*
 * Readies the stage for an input's rows, which have the flagged columns and start at
 * first_position. Call this before an input's first row, and again after each haul_merge_apply()
 * within the input. may_lack_values says that the rows carry the target's absent_column.  Throws if
 * the input lacks a column of the key.
 */
void haul_merge_add_input(haul_merge *merge, const char *input_name, const bool *columns,
                          bool may_lack_values, int64_t first_position);

/* How many rows are enough to tell what share of an input is new. */
#define HAUL_MERGE_SAMPLE_ROWS 2000

/* The share of the staged rows whose keys the table lacks, judging by a sample of them. */
double haul_merge_new_share(const haul_merge *merge, uint64_t staged_rows);

/*
 * Moves the staged rows into the destination, and empties the stage.  staged_rows is how many rows
 * COPY has put there.  Each refused row goes to the `reject` callback.
 */
haul_merge_counts haul_merge_apply(haul_merge *merge, uint64_t staged_rows);

/*
 * Drops the temporary tables, which otherwise last until the commit, so that the same transaction
 * can merge into another table.  Not for `replace` or `delete_missing`.
 */
void haul_merge_end(haul_merge *merge);

#endif
