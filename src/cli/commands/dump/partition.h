/*
 * partition.h: --partition-by, which gives the rows of each value a folder named COLUMN=VALUE.
 *
 * The server sends each row with its *key* as a first field, and sorts the rows by that.  So each
 * partition's rows come together, and one file is open at a time however many partitions there
 * are.  The key is a bytea.  For each column it has "=" and the value's text, unless the value is
 * NULL, and then a zero byte.  Bytes sort alike on the server and here, whatever the types are.
 */
#ifndef HAUL_DUMP_PARTITION_H
#define HAUL_DUMP_PARTITION_H

#include "cli/db/table.h"

/* The columns by which one table's rows are partitioned.  Zeroed, there are none. */
typedef struct haul_partitioning
{
    haul_strings names;
    const char *key_sql; /* an expression for a row's key, or NULL */
} haul_partitioning;

/*
 * Moves the column of that name from the table to the partitioning, whose strings are in the
 * table's arena.  Returns false if there is no such column, or if no other would be left.
 */
bool haul_partition_by(haul_partitioning *self, haul_table *table, const char *name);

/*
 * Returns the path of a key's folder, from malloc and with a slash at its end.  A key of no bytes
 * stands for NULL in every column.
 */
char *haul_partition_path(const haul_partitioning *self, const haul_buffer *key);

#endif
