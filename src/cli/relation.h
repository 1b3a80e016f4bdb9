/*
 * relation.h: the table that a name on the command line stands for.
 */
#ifndef HAUL_RELATION_H
#define HAUL_RELATION_H

#include "cli/connect.h"

/* A table that the user named, as in SQL (schema.table, "Mixed Case") or else just as it is. */
typedef struct haul_relation
{
    char *oid;
    char *sql_name; /* qualified and quoted */
    char *label;    /* for messages */
    char kind;      /* pg_class.relkind */
} haul_relation;

/* Returns false if there is no such relation. */
bool haul_find_relation(PGconn *connection, const char *name, haul_relation *relation);

/* The qualified and quoted form of a name for a table that is yet to be created. */
char *haul_new_relation_name(const char *name);

#endif
