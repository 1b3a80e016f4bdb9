/*
 * column_types.h: chooses the types of a new table's columns.
 */
#ifndef HAUL_SCHEMA_COLUMN_TYPES_H
#define HAUL_SCHEMA_COLUMN_TYPES_H

#include "cli/common/arena.h"
#include "cli/detect/field_stats.h"

/* The columns of a new table.  The arrays are parallel. */
typedef struct haul_new_columns
{
    haul_arena arena;
    size_t count;
    haul_column *columns;    /* type_name is the SQL; `type` is set only if it is inferred */
    haul_field_stats *stats; /* each column's, merged over all the files */
    bool *chosen;            /* the type is from --type */
    bool *described;         /* the type is from a file's own schema; other files may widen it */
    haul_strings notes;      /* for the user */
} haul_new_columns;

/* Sets the types that --type names.  `file` is named in errors. */
void haul_apply_types(haul_new_columns *table, const haul_file_options *options, const char *file);

/*
 * Sets the types that --type has not chosen, from the columns' stats, and adds a note where one
 * value has widened a type.  Throws if a file's values conflict with another file's schema.
 * With `has_zone`, which --timezone gives, a timestamp without a zone makes a timestamptz.
 */
void haul_infer_types(haul_new_columns *table, bool has_zone);

/* The inferred type that has this name in SQL, or HAUL_INFERRED_NONE. */
haul_inferred_type haul_inferred_type_named(const char *sql);

#endif
