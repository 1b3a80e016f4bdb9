/*
 * stage_table.h: the temporary tables of a stage, and which columns their rows have.
 */
#ifndef HAUL_STAGE_TABLE_H
#define HAUL_STAGE_TABLE_H

#include "cli/merge/key.h"
#include "cli/merge/stage.h"

/*
 * A row that loses to another of the same key is a spare: it stays in the stage, with the bits of
 * its place inverted so that it is below zero.  This table has its true place, as `loser`, and that
 * of the row next above it in rank, as `winner`.
 */
#define HAUL_SPARE_TABLE "pg_temp.pg_haul_spare"

typedef struct haul_stage_table haul_stage_table;

/* One serves a whole transaction.  The tables are created by the first haul_stage_table_admit(). */
haul_stage_table *haul_stage_table_create(const haul_load *load);
void haul_stage_table_free(haul_stage_table *self);

/*
 * Makes room for rows that have the flagged columns, from that place on.  If they are sparse, each
 * says for itself which of these it lacks.
 */
void haul_stage_table_admit(haul_stage_table *self, const bool *columns, bool sparse,
                            int64_t place);

/* Whether all rows since the table was last empty were admitted with just these columns. */
bool haul_stage_table_is_alike(const haul_stage_table *self, const bool *columns);

/*
 * Before a merge of that many rows.  Flags the columns that some row has, and those of them that
 * some row lacks; for the latter, HAUL_STAGE_ABSENT is then set in every row that lacks one.
 */
void haul_stage_table_survey(haul_stage_table *self, uint64_t rows, bool *given, bool *lacking);

/* Makes spares of all but the last (or first) row of each key.  Returns how many. */
uint64_t haul_stage_table_deduplicate(haul_stage_table *self, const haul_key *key, bool last_wins);

/* Prepares for finding single rows by place. */
void haul_stage_table_index(haul_stage_table *self);

void haul_stage_table_empty(haul_stage_table *self);

#endif
