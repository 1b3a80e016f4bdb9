/*
 * copy_target.h: the table that a load's COPY statements write to, as plain data.
 *
 * That table is the destination itself, or a merge's stage, whose rows carry up to three extra
 * columns.  The code that sends rows needs to know nothing else about a merge.
 */
#ifndef HAUL_DB_COPY_TARGET_H
#define HAUL_DB_COPY_TARGET_H

#include <stdbool.h>

typedef struct haul_copy_target
{
    const char *sql_name; /* qualified and quoted */

    /* A flag for each of the destination's columns that every input must have; or NULL. */
    const bool *key;

    /*
     * The names of the extra columns follow; all are NULL for the destination itself.
     *
     * The position is a bigint, not negative, that grows in input order.  The load chooses the
     * values, and is told the position of each row that the merge refuses.
     */
    const char *position_column;

    /*
     * Text with one character for each of the destination's columns: '1' if the row has no value
     * for that column, and '-' otherwise.  Only an input whose rows can lack values sends this
     * column, and such an input sends NULL for each missing value.
     */
    const char *absent_column;

    /* A bytea with the row as a file of rejects would have it.  NULL without --rejects. */
    const char *original_column;
} haul_copy_target;

#endif
