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

/* Indexes a list of names, or those of the target's columns.  target may be NULL. */
haul_name_index haul_index_names(haul_arena *arena, const char *const *names, size_t count);
haul_name_index haul_index_target(haul_arena *arena, const haul_column_list *target);

/*
 * The position of the name or else, if loosely, of the only one like it; or HAUL_NO_COLUMN.  An
 * exact search needs no folded names.  Any thread.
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

#endif
