/*
 * added_columns.h: the columns of --set and of KEY=VALUE folders, and the names of a new table's
 * columns.  None of this needs a server.
 */
#ifndef HAUL_SCHEMA_ADDED_COLUMNS_H
#define HAUL_SCHEMA_ADDED_COLUMNS_H

#include "cli/common/arena.h"
#include "cli/detect/field_stats.h"

/* One --set. */
typedef struct haul_assignment
{
    const char *column;
    const char *sql;       /* in parentheses */
    const char *type_name; /* the expression's, as SQL; NULL until a server has said */
} haul_assignment;

typedef struct haul_assignments
{
    haul_assignment *items;
    size_t count;
} haul_assignments;

/* Splits each --set at its first equals sign outside double quotes, or throws. */
haul_assignments haul_parse_assignments(haul_arena *arena, const haul_file_options *options);

/*
 * Reads a name in double quotes, which *text must point at, and moves *text past the name.  Returns
 * NULL if the quotes are not closed.
 */
const char *haul_take_quoted_name(haul_arena *arena, const char **text);

/*
 * Puts distinct names in lower case, for --lower-names.  Names that would then be equal stay as
 * they are, so that each field still finds its column in any file.  Each gets a note.
 */
void haul_lower_names(haul_arena *arena, const char **names, size_t count, haul_strings *notes);

/* The stats of a column with just this value, which comes from a folder in the path of `file`. */
haul_field_stats haul_folder_value_stats(const char *file, const char *value);

#endif
