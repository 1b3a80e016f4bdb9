/*
 * table_list.h: the tables of the source whose rows pg_dump would dump.
 *
 * All names are in the source's encoding, and the connections must have an empty search path.
 */
#ifndef HAUL_CLONE_TABLE_LIST_H
#define HAUL_CLONE_TABLE_LIST_H

#include "cli/db/snapshot.h"

typedef enum haul_clone_kind
{
    HAUL_CLONE_ORDINARY, /* an ordinary table or a leaf partition */

    /*
     * The root of a tree that is partitioned by the hash of an enum.  That hash depends on OIDs, so
     * the target must choose each row's partition anew.
     */
    HAUL_CLONE_ROUTED,

    HAUL_CLONE_CONFIG, /* an extension's configuration table */
    HAUL_CLONE_NO_ROWS /* any other partitioned table, or a partition of a routed one */
} haul_clone_kind;

typedef struct haul_clone_table
{
    haul_clone_kind kind;
    const char *oid;
    const char *schema; /* not quoted */
    const char *name;
    const char *sql_name;  /* qualified and quoted */
    const char *own_rows;  /* sql_name, after ONLY unless the table is routed */
    const char *columns;   /* the quoted names of those that are not generated, with commas */
    const char *condition; /* the extension's WHERE clause for a configuration table; or "" */
    uint64_t bytes;        /* with the TOAST table */
    uint64_t blocks;       /* 0 unless the server can scan a range of them */
    bool is_binary;        /* set once the target's table is known */
} haul_clone_table;

/* Tables are in the order of their schemas, and configuration tables last, parents first. */
typedef struct haul_clone_tables
{
    haul_clone_table *items;
    size_t count;
} haul_clone_tables;

/* The names of -n and -t.  An empty list selects everything. */
typedef struct haul_clone_selection
{
    haul_strings schemas;
    haul_strings tables;
    haul_buffer schema_array, table_array; /* the same names, for haul_array_text() */
} haul_clone_selection;

/*
 * Lists the selected tables as the transaction's snapshot has them, in the arena.  Throws if row
 * security would hide rows of one, or if rows cannot be routed in a tree.
 */
haul_clone_tables haul_clone_list_tables(PGconn *source, const haul_clone_selection *selection,
                                         haul_arena *arena);

/*
 * Whether a query gives the same value, which is not null, on both connections.  The query has one
 * parameter, or none if `parameter` is NULL.
 */
bool haul_clone_answer_alike(PGconn *first, PGconn *second, const char *sql, const char *parameter);

/* Whether both servers are certain to give every column of the table the same binary form. */
bool haul_clone_agree_on_binary(PGconn *source, PGconn *target, const haul_clone_table *table);

/* Whether the table has only types, such as numbers and strings, that binary would not shorten. */
bool haul_clone_has_short_text(PGconn *source, const haul_clone_table *table);

#endif
