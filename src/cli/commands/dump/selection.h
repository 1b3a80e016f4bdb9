/*
 * selection.h: the tables that a dump to a folder writes, locked and under one snapshot.
 */
#ifndef HAUL_DUMP_SELECTION_H
#define HAUL_DUMP_SELECTION_H

#include "cli/db/relation.h"
#include "cli/db/snapshot.h"

/* What the user has asked for.  One of the two lists is empty. */
typedef struct haul_dump_request
{
    haul_strings tables, schemas; /* names or patterns */
    bool row_security;            /* policies may leave rows out, rather than fail the dump */
} haul_dump_request;

typedef struct haul_selected_table
{
    haul_relation relation;     /* not to be freed; here the schema's name is not quoted */
    haul_snapshot_table listed; /* its condition is an extension's, for the rows that users own */
    uint64_t bytes;             /* with its partitions and long values */
} haul_selected_table;

/* No row belongs to two of these tables. */
typedef struct haul_selection
{
    haul_selected_table *tables; /* the largest first */
    size_t count;
    bool spans_schemas; /* the tables lie in several, or several were asked for */
    PGresult *listing;  /* the catalog query's result, which the strings point into */
} haul_selection;

/*
 * Begins the dump's transaction, and returns with its snapshot taken and the tables locked.  Warns
 * of rows that the dump will lack.  Throws if a name or a pattern finds nothing.
 */
haul_selection haul_select_tables(PGconn *connection, const haul_dump_request *request);

void haul_selection_free(haul_selection *selection);

#endif
