/*
 * table.h: a table's or a query's columns, as the formats and converters need to know them.
 */
#ifndef HAUL_TABLE_H
#define HAUL_TABLE_H

#include "cli/db/relation.h"

/* What haul_column leaves out. */
typedef struct haul_attribute
{
    const char *sql_name;    /* quoted */
    const char *default_sql; /* an expression, or NULL */
    const char *base_name;   /* the type beneath any domains, as SQL writes it */
    Oid base_type;           /* beneath any domains */
    Oid element_type;        /* of an array, or 0 */
    bool is_domain;
    bool casts_to_base; /* a domain whose base type is in a schema that the role may use */
    bool hides_type;    /* the role may have a column of the type, but cannot write base_name */
    bool is_identity;
    bool is_numbered; /* an identity column, or one whose default calls nextval() */
    bool has_binary;  /* its type has a binary form that does not depend on the database */
} haul_attribute;

/* Parallel arrays in column order, without dropped and generated columns. */
typedef struct haul_table
{
    size_t count;
    haul_column *columns;
    haul_attribute *attributes;
    bool *not_null;

    const char **generated; /* the names of the generated columns */
    size_t generated_count;

    PGresult *description; /* which the strings point into */
} haul_table;

void haul_table_free(haul_table *table);

haul_table haul_describe_table(PGconn *connection, const haul_relation *relation);

/* Does not run the query.  Call it inside a transaction, for a pooler's sake. */
haul_table haul_describe_query(PGconn *connection, const char *sql);

#endif
