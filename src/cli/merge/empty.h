/*
 * empty.h: takes away a table's old rows before a load, for --truncate and --replace.
 */
#ifndef HAUL_MERGE_EMPTY_H
#define HAUL_MERGE_EMPTY_H

#include "cli/db/destination.h"

/*
 * Empties the table by TRUNCATE or else by DELETE.  Returns the number of rows removed, or -1 if
 * that is not known.  Without `truncate`, a table that others refer to keeps its rows, for
 * haul_merge_apply() to replace, and the result is 0.  Throws if an old row would stay, or if a
 * foreign key would change another table.
 */
int64_t haul_empty_table(PGconn *connection, const haul_destination *table, bool truncate);

/* The number of rows in a table that is about to be truncated, or -1 if it is costly to learn. */
int64_t haul_count_before_truncate(PGconn *connection, const haul_destination *table);

/*
 * Truncates tables that may refer to each other, given as a list of their own_rows with commas.
 * Throws if another table refers to one of them.  The caller then checks each table that has
 * children with haul_check_rows_are_in_reach().
 */
void haul_truncate_together(PGconn *connection, const char *tables);

/*
 * Throws if the table shows rows that removing its own would leave: those of children by
 * inheritance or, with by_delete, those that row security hides.  The message names `option`.
 */
void haul_check_rows_are_in_reach(PGconn *connection, const haul_destination *table,
                                  const char *option, bool by_delete);

/* Throws the error for a DELETE that has left rows that it should have removed. */
_Noreturn void haul_throw_rows_kept(const haul_destination *table);

#endif
