/*
 * inferred_table.h: a table whose columns are inferred from some files, for --create and sniff; and
 * an overview of schema/.
 *
 * inferred_table.c runs detection on each file, and scans all of its rows.  The first file gives
 * the columns, later ones are matched with those, and the stats of each column's fields are merged.
 * column_types.c then chooses the types.  All of this runs on the main thread.
 *
 * The hazard is a type that changes a value, as integer would 007.  So every row of every file has
 * a say, and in doubt a column is text.  The files keep their detectors until they are loaded, so
 * that each is read just as it was scanned.
 */
#ifndef HAUL_SCHEMA_INFERRED_TABLE_H
#define HAUL_SCHEMA_INFERRED_TABLE_H

#include "cli/detect/detect.h"
#include "cli/input/file_place.h"
#include "cli/input/file_profile.h"
#include "cli/schema/added_columns.h"

typedef struct haul_inferred_table haul_inferred_table;

/* What a table is inferred from.  All of it must outlast the table. */
typedef struct haul_table_basis
{
    const haul_strings *paths;
    const haul_file_place *places; /* one for each path, or NULL */
    const haul_file_options *options;
    const haul_assignments *sets; /* those of --set with their types; or NULL, without a server */
    bool tolerant; /* bad rows will be set aside, so rows that cannot be parsed are passed over */
} haul_table_basis;

/*
 * Reads all of every file, and chooses columns that lose nothing; or throws.  The columns are the
 * first file's fields, then the keys of any KEY=VALUE folders, and then those of --set.
 */
haul_inferred_table *haul_infer_table(const haul_table_basis *basis);

/* Frees a haul_inferred_table, which may be NULL.  The type suits haul_resource_remember(). */
void haul_inferred_table_free(void *self);

/* The table's columns. */
haul_column_list haul_inferred_table_columns(const haul_inferred_table *table);

/* How paths[index] is read, as long as that file has not been opened. */
const haul_file_profile *haul_inferred_table_profile(const haul_inferred_table *table,
                                                     size_t index);

/* What the user should be told, such as the line that widened a column. */
haul_strings haul_inferred_table_notes(const haul_inferred_table *table);

/* The CREATE TABLE statement, from malloc.  `name` is already quoted. */
char *haul_inferred_table_sql(const haul_inferred_table *table, const char *name);

/*
 * As haul_open_file() on paths[index], once the table is created.  The file is read just as it was
 * scanned, and a pipe's bytes have been kept for that.  Close the reader before freeing the table.
 */
haul_row_reader *haul_inferred_table_open(haul_inferred_table *table, size_t index,
                                          const haul_column_list *target);

#endif
