/*
 * stage.h: a temporary table that takes the rows first, when they must be merged into the table
 * rather than added to it.  It has the inputs' columns and up to three of its own.
 */
#ifndef HAUL_STAGE_H
#define HAUL_STAGE_H

#include "cli/send/send_plan.h"

#define HAUL_STAGE_TABLE "pg_temp.pg_haul_stage"

#define HAUL_STAGE_PLACE "pg_haul_place" /* grows in input order; see haul_stage_place() */
#define HAUL_STAGE_ABSENT                                                                          \
    "pg_haul_absent" /* '1' for each of the table's columns that the row lacks */
#define HAUL_STAGE_SAVED "pg_haul_saved" /* the row as a file of rejects would have it */

/* MaxHeapAttributeNumber, and how many of a table's columns are sure to fit beside the above. */
#define HAUL_STAGE_MOST_COLUMNS 1600
#define HAUL_STAGE_SURE_COLUMNS (HAUL_STAGE_MOST_COLUMNS - 3)

static inline int64_t
haul_stage_place(uint64_t parcel, uint32_t lines_before_row)
{
    return (int64_t) (parcel << 32 | lines_before_row);
}

typedef struct haul_stage haul_stage;

/* NULL if the rows can go straight into the table. */
haul_stage *haul_stage_create(haul_load *load);

/* In each transaction after the first, once the table is described again. */
void haul_stage_begin(haul_stage *stage);

/* The key's flag for each of the table's columns, or NULL if rows are not matched. */
const bool *haul_stage_key(const haul_stage *stage);

/* Before a feed's rows, and after each commit.  The lanes must be drained, as for merging. */
void haul_stage_admit(haul_stage *stage, const haul_feed *feed);

/* For each parcel in turn, so that a place can be traced to its line. */
void haul_stage_note(haul_stage *stage, const haul_origin *origin, uint64_t lines_before);

/* Moves the staged rows into the table, and empties the stage. */
void haul_stage_merge(haul_stage *stage);

#endif
