/*
 * table.h: a table's or a query's columns, as the formats and converters need to know them.
 */
#ifndef HAUL_TABLE_H
#define HAUL_TABLE_H

#include "cli/db/relation.h"

/* What the catalogs say about a column, beyond the haul_column that formats see. */
typedef struct haul_column_info
{
    const char *sql_name;    /* quoted */
    const char *default_sql; /* an expression, or NULL */
    const char *base_name;   /* the type beneath any domains, as SQL writes it */
    Oid base_type;           /* the OID of that type */
    Oid element_type;        /* the OID of an array's element type, or 0 */

    /* The base type, or a private one; an extension's if its version is tested.  See types.h. */
    haul_type codec_type;

    bool is_domain;
    bool casts_to_base; /* a domain whose base type is in a schema that the role may use */
    bool hides_type;    /* the role may have a column of the type, but cannot write base_name */
    bool is_identity;
    bool is_numbered; /* an identity column, or one whose default calls nextval() */
    bool may_select;  /* the role may read the column */
    bool has_binary;  /* its type has a binary form that does not depend on the database */
} haul_column_info;

/* The columns in their order, without dropped and generated ones, as parallel arrays. */
typedef struct haul_table
{
    size_t count;
    haul_column *columns;
    haul_column_info *attributes;
    bool *not_null; /* by the column's own constraint or a domain's */

    const char **generated; /* the names of the generated columns */
    size_t generated_count;

    PGresult *description; /* the catalog query's result, which the strings point into */
    haul_arena arena;      /* for the arrays, and whatever else is to last as long as the table */
} haul_table;

/* Frees what a table holds.  A zeroed table holds nothing. */
void haul_table_free(haul_table *table);

/* Reads the columns of a relation, which should be locked. */
haul_table haul_table_of_relation(PGconn *connection, const haul_relation *relation);

/*
 * Reads the columns of a query, without running the query.  This takes several round trips to one
 * session, so behind a pooler a transaction must be open.
 */
haul_table haul_table_of_query(PGconn *connection, const char *sql);

/* The column of that name, in any letter case if that is unambiguous; or HAUL_NO_COLUMN. */
int haul_column_named(const haul_table *table, const char *name);

/* The columns' names as "a, b, c", for messages; from malloc. */
char *haul_column_names(const haul_table *table);

#endif
