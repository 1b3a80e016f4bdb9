/*
 * rebuild_catalog.h: the queries with which rebuild.c reads the catalogs.  Private to that file.
 *
 * Unlike the command's other SQL, these leave names unqualified: they run only while rebuild.c has
 * set the search path to pg_catalog.
 */
#ifndef HAUL_REBUILD_CATALOG_H
#define HAUL_REBUILD_CATALOG_H

/*
 * Given an array $1 of tables, returns an array of them and their partitions, and the statements
 * that lock those.  An index or a key that a partition inherits can only be dropped from the whole
 * partitioned table, so if $2 is true, that table takes the place of such a partition.
 */
extern const char haul_rebuild_tables_sql[];

/* Lists the tables in the array $1 that have pages: the name, and whether row security applies. */
extern const char haul_rebuild_used_tables_sql[];

/*
 * The queries below are about the objects to be rebuilt, which three parameters choose: $1 is the
 * result of haul_rebuild_tables_sql, $2 an array of the names of indexes that stay, and $3 is
 * keeps_keys.
 */

/* Returns a clause that says why the objects cannot be rebuilt, or no row. */
extern const char haul_rebuild_obstacle_sql[];

/* The same, for what only shows once the rows are loaded and the objects are back. */
extern const char haul_rebuild_late_obstacle_sql[];

/* Returns one row: the names of the other tables that get locked, or null; and whether it pays. */
extern const char haul_rebuild_outlook_sql[];

/* Returns the statements that drop the objects, as one string; null if there are none. */
extern const char haul_rebuild_drop_sql[];

/* Lists the steps that make the objects again: a haul_rebuild_step, and its text. */
extern const char haul_rebuild_steps_sql[];

/* Returns the fingerprint: a JSON object with all that the catalogs hold about each object. */
extern const char haul_rebuild_fingerprint_sql[];

/*
 * Compares the catalogs with the fingerprint $4.  Returns one row: a phrase for the first
 * difference, or null; and, if some index's expressions are not worded as before, $2 with those
 * indexes added, or else null.
 */
extern const char haul_rebuild_difference_sql[];

/*
 * The text of the first two kinds of step is SQL.  The others put right what the server names or
 * sets by itself, so their statements can only be written once the objects exist.  Their text is
 * JSON, which the kind's query in haul_rebuild_repair_sql takes as $1 to return the statements.
 */
typedef enum haul_rebuild_step
{
    HAUL_REBUILD_INDEXES,
    HAUL_REBUILD_FOREIGN_KEYS,
    HAUL_REBUILD_COLUMN_NAMES,
    HAUL_REBUILD_PARTITION_KEYS,
    HAUL_REBUILD_TRIGGERS
} haul_rebuild_step;

extern const char *const haul_rebuild_repair_sql[];

#endif
