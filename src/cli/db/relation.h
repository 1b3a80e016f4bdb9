/*
 * relation.h: the table that a name on the command line stands for.
 */
#ifndef HAUL_RELATION_H
#define HAUL_RELATION_H

#include "cli/db/manager.h"

/* A table that the user named, as in SQL (schema.table, "Mixed Case") or else just as it is. */
typedef struct haul_relation
{
    char *oid;       /* in decimal, as a statement's parameter */
    char *sql_name;  /* qualified and quoted */
    char *label;     /* for messages */
    char *own_rows;  /* the name for FROM, with ONLY unless the table has partitions or chunks */
    char *schema;    /* quoted */
    char *name;      /* without the schema, and unquoted */
    char kind;       /* pg_class.relkind */
    PGresult *found; /* the catalog query's result, which the strings point into */
    haul_manager manager;
} haul_relation;

/* Sets the manager of a relation whose other fields are set.  See haul_find_manager(). */
void haul_relation_find_manager(haul_relation *relation, PGconn *connection, const PGresult *result,
                                int row, int first);

/*
 * Looks a name up, and fills in *relation, which must then be freed.  Returns false, and leaves
 * *relation alone, if no relation has the name.
 */
bool haul_find_relation(PGconn *connection, const char *name, haul_relation *relation);

void haul_relation_free(haul_relation *relation);

/* Whether two lookups found one relation under one name. */
bool haul_is_same_relation(const haul_relation *a, const haul_relation *b);

/* Whether a name still finds the relation that it has found before. */
bool haul_still_names(PGconn *connection, const char *name, const haul_relation *relation);

/* What a transaction is about to do with a relation, and the lock mode for that. */
typedef enum haul_lock
{
    HAUL_LOCK_READ,    /* ACCESS SHARE */
    HAUL_LOCK_INSERT,  /* ROW EXCLUSIVE, without the partitions */
    HAUL_LOCK_MERGE,   /* ROW EXCLUSIVE */
    HAUL_LOCK_REPLACE, /* SHARE ROW EXCLUSIVE: other writers wait, and readers go on */
    HAUL_LOCK_TRUNCATE /* ACCESS EXCLUSIVE */
} haul_lock;

/*
 * Locks a relation that haul_find_relation() has found by that name, and looks the name up again.
 * Returns false if the name has come to mean something else during the wait; the caller must then
 * start over.  Where LOCK TABLE cannot be used, for the kind of relation or for lack of a
 * privilege, any mode but HAUL_LOCK_READ gets only the ROW EXCLUSIVE lock of an INSERT. The
 * transaction must be READ COMMITTED, so that later statements see the catalogs as locked.
 */
bool haul_lock_relation(PGconn *connection, const char *name, const haul_relation *relation,
                        haul_lock lock);

/*
 * Returns a user's name for a table as quoted SQL, from malloc.  A name that is valid in SQL is
 * read as SQL reads it, and any other is taken whole.  This needs no connection, for "pg_haul
 * sniff".
 */
char *haul_new_relation_name(const char *name);

#endif
