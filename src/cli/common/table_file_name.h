/*
 * table_file_name.h: the name of a table's file in a folder of tables, in both directions.
 *
 * The *stem* of such a name is what comes before the suffixes of its format and compression: TABLE,
 * or SCHEMA.TABLE.  Both names are as the catalogs have them, in their own letter case and without
 * quotes.  %XX stands for a byte that is unsafe in a file name, or that would read as the dot
 * between the parts.
 */
#ifndef HAUL_COMMON_TABLE_FILE_NAME_H
#define HAUL_COMMON_TABLE_FILE_NAME_H

#include "cli/common/text.h"

/*
 * The subfolder in which a dump keeps its files until all are complete.  A folder that holds an
 * entry of this name is no whole dump, and must not be loaded.
 */
#define HAUL_INCOMPLETE_DUMP "pg_haul-dump.is.incomplete"

/* Returns the stem for a table, from malloc.  A schema of NULL is left out. */
char *haul_table_file_stem(const char *schema, const char *table);

/*
 * Reads the first `length` bytes of a file's name as a stem, and sets *schema and *table to strings
 * from malloc; *schema is NULL if the stem has no dot.  A % that starts no escape stands for
 * itself.  Returns false, and sets nothing, if the stem has an empty part or more than two.
 */
bool haul_parse_table_file_stem(const char *name, size_t length, char **schema, char **table);

#endif
