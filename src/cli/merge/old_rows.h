/*
 * old_rows.h: for --delete-missing, and --replace by a merge, deletes the rows that the input no
 * longer has, and makes sure that no foreign key's cascade is committed.
 */
#ifndef HAUL_MERGE_OLD_ROWS_H
#define HAUL_MERGE_OLD_ROWS_H

#include "cli/db/references.h"
#include "cli/merge/merge_sql.h"

typedef struct haul_old_rows haul_old_rows;

/*
 * Reads the foreign keys that refer to the table, and saves the referenced values that an update
 * could cascade from.  If a foreign key could cascade, this also locks the table against new
 * references.  Call this before the merge changes any row.  A transaction can have one such object,
 * which is in the plan's arena.
 */
haul_old_rows *haul_old_rows_begin(const haul_merge_plan *plan);

/* Records which rows are old.  Call this before the first insert, if a deletion may follow that. */
void haul_old_rows_record(haul_old_rows *self);

/* A format for the user's condition of a slice, which may end in a comment. */
#define HAUL_SLICE_SQL "(\n%s\n)"

/*
 * In place of haul_old_rows_record(), records as old only those rows of the options' slice that no
 * staged row matches, so that no others are ever deleted.  Returns how many.
 */
uint64_t haul_old_rows_record_missing(haul_old_rows *self);

/*
 * Deletes the old rows that no staged row matches, and those that only match a staged row s for
 * which the SQL condition `ignored` holds; "false" ignores no row.  If other rows refer to any of
 * them, none is deleted: the function then throws if `must` is set, and otherwise returns false.
 * Even without `must`, it throws if it finds that an update has cascaded, or if a trigger keeps a
 * row from being deleted.
 */
bool haul_old_rows_delete(haul_old_rows *self, const char *ignored, bool must);

/*
 * Returns a foreign key through which an update has cascaded since haul_old_rows_begin(), or NULL.
 * The cascade has already changed the referring rows, so the caller must roll back or throw.
 */
const haul_reference *haul_old_rows_find_cascade(const haul_old_rows *self);

/*
 * Throws if an update has cascaded, or if a deleted row has been inserted again: by a sync, or
 * without some of its values.  Otherwise returns how many rows have been deleted in all.
 */
uint64_t haul_old_rows_finish(const haul_old_rows *self);

/* Throws the error of --delete-missing for a trigger that changes keys. */
_Noreturn void haul_throw_keys_changed(const haul_destination *table);

#endif
