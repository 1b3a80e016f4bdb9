/*
 * old_rows.h: for --replace by a merge, deletes the rows that the input no longer has, and keeps
 * foreign keys from cascading.
 */
#ifndef HAUL_MERGE_OLD_ROWS_H
#define HAUL_MERGE_OLD_ROWS_H

#include "cli/db/references.h"
#include "cli/merge/merge_sql.h"

typedef struct haul_old_rows haul_old_rows;

/*
 * Reads the foreign keys that refer to the table, locks out new references, and saves the values
 * that are referred to.  No row may have changed.  A transaction can have one such object, which is
 * in the plan's arena.
 */
haul_old_rows *haul_old_rows_begin(const haul_merge_plan *plan);

/* Records which rows are old.  Call this before the first insert, if a deletion may follow that. */
void haul_old_rows_record(haul_old_rows *self);

/*
 * Deletes the old rows that no staged row matches, and those that only match a staged row s for
 * which the condition `ignored` holds.  If other rows refer to any of them, none is deleted: the
 * function then throws if `must` is set, and otherwise returns false.
 */
bool haul_old_rows_delete(haul_old_rows *self, const char *ignored, bool must);

/* A foreign key that has cascaded an update since haul_old_rows_begin(), or NULL. */
const haul_reference *haul_old_rows_find_cascade(const haul_old_rows *self);

/*
 * Throws if an update has cascaded, or if a deleted row has been inserted again without some of its
 * values.  Otherwise returns how many rows have been deleted in all.
 */
uint64_t haul_old_rows_finish(const haul_old_rows *self);

#endif
