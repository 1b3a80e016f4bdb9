/*
 * names.h: the names in a header and in --columns, and the columns that they stand for.
 */
#ifndef HAUL_SNIFF_NAMES_H
#define HAUL_SNIFF_NAMES_H

#include "cli/sniff/findings.h"

#define HAUL_NAME_BYTES 63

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

/* The position of the name or else, if loosely, of the only one like it; or HAUL_NO_COLUMN. */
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

/* ---- match.c ---- */

/*
 * The name of the column that each field is to fill, going by --columns, or NULL for a field that
 * is left out.  NULL on failure.
 */
const char **haul_picked_names(haul_findings *found, haul_problem *problem);

/* Sets input.column_of. */
bool haul_match(haul_findings *found, const haul_target *target, haul_problem *problem);

#endif
