/*
 * name_index.h: looks names up as people would compare them.
 */
#ifndef HAUL_INPUT_NAME_INDEX_H
#define HAUL_INPUT_NAME_INDEX_H

#include "cli/common/arena.h"
#include "cli/input/row_reader.h"

/* Names, ready to be looked up regardless of letter case, spaces and punctuation. */
typedef struct haul_name_index
{
    size_t count;
    const char **names;
    const char **folded; /* each name in the form in which like names are equal */
} haul_name_index;

/* Indexes a list of names.  The index is in the arena, and points to the caller's strings. */
haul_name_index haul_index_names(haul_arena *arena, const char *const *names, size_t count);

/* Indexes the names of the target's columns.  A NULL target gives an empty index. */
haul_name_index haul_index_target(haul_arena *arena, const haul_column_list *target);

/*
 * The position of `name` in the index, or HAUL_NO_COLUMN.  With `loosely`, a name without an exact
 * match may match regardless of case, spaces and punctuation, if only one entry does so.  Without
 * `loosely`, index->folded may be NULL.  Any thread.
 */
int haul_look_up(const haul_name_index *index, const char *name, bool loosely);

/* A list of names, shortened to fit a message. */
typedef struct haul_name_list
{
    char text[1024];
} haul_name_list;

/* Writes `before`, the names with commas between, and `after`. */
haul_name_list haul_list_names(const char *before, const char *const *names, size_t count,
                               const char *after);

/* A copy of a name without the white space around it. */
const char *haul_trim_name(haul_arena *arena, const char *name, size_t length);

/* A copy of a name in lower case. */
const char *haul_lower_name(haul_arena *arena, const char *name);

#endif
