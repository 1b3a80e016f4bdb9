/*
 * names.h: the names in a header and in --columns, and the columns that they stand for.
 */
#ifndef HAUL_SNIFF_NAMES_H
#define HAUL_SNIFF_NAMES_H

#include "cli/detect/findings.h"

/* Valid and distinct column names, as close to those written as can be.  written may be NULL. */
const char **haul_valid_names(haul_pool *pool, const char *const *written, size_t count);

/* Names, ready to be looked up regardless of letter case, spaces and punctuation. */
typedef struct haul_name_index
{
    haul_pool *pool;
    size_t count;
    const char **names;
    const char **folded;
} haul_name_index;

haul_name_index haul_index_names(haul_pool *pool, const char *const *names, size_t count);
haul_name_index haul_index_target(haul_pool *pool, const haul_target *target);

/*
 * The position of the name or else, if loosely, of the only one like it; or HAUL_NO_COLUMN.  Any
 * thread.
 */
int haul_look_up(const haul_name_index *index, const char *name, bool loosely);

/* The names with commas between, shortened to fit a message. */
const char *haul_list_names(const haul_name_index *index);

/* One entry of --columns. */
typedef struct haul_pick
{
    const char *field;
    const char *column; /* NULL to skip the field */
    bool renames;
} haul_pick;

haul_pick *haul_parse_picks(haul_pool *pool, const char *list, size_t *count);

/* ---- picks.c ---- */

/* The entries of --columns; none without that option. */
const haul_pick *haul_picks_of(haul_findings *found, size_t *count);

/*
 * The name of the column that each field is to fill, going by --columns, or NULL for a field that
 * is left out.  NULL on failure.
 */
const char **haul_picked_names(haul_findings *found, haul_problem *problem);

/* Whether --columns lists all the fields to load, and not just some to leave out. */
bool haul_picks_are_all(const haul_pick *picks, size_t count);

/* ---- match.c ---- */

/*
 * Warns of the columns that `filled` does not flag, unless --columns accounts for them.  One that a
 * sequence fills is seldom meant to be in a file, and gets only a note.
 */
void haul_warn_unfilled(haul_findings *found, const haul_target *target, const bool *filled);

/* Warns of fields that are left out for want of a column, if there are any. */
void haul_warn_dropped(haul_findings *found, const char *const *names, size_t count);

/* Tells that a field is left out because its name is a generated column's. */
void haul_note_generated(haul_findings *found, const char *name);

/* Sets input.column_of, for fields that are to fill the columns of these names. */
bool haul_match_names(haul_findings *found, const haul_target *target, const char *const *names,
                      haul_problem *problem);

/* Sets input.column_of. */
bool haul_match(haul_findings *found, const haul_target *target, haul_problem *problem);

#endif
