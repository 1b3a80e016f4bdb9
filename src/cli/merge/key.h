/*
 * key.h: the unique columns on which rows are matched, compared as their index compares them.
 */
#ifndef HAUL_KEY_H
#define HAUL_KEY_H

#include "cli/db/destination.h"

/* One column of a key.  The strings are pieces of SQL, and all but the name may be "". */
typedef struct haul_key_part
{
    size_t column; /* of the table */
    const char *sql_name;
    const char *type;           /* that the column is cast to in a comparison */
    const char *collate;        /* a COLLATE clause, with a space before it */
    const char *operator_class; /* "" for a default class that the role cannot name */
    const char *less, *equal;   /* the operators; "" in that same case */
    bool nulls_match;           /* the key's do, and the column can be NULL */
} haul_key_part;

typedef struct haul_key
{
    bool *columns; /* a flag for each of the table's columns */
    haul_key_part *parts;
    size_t count;
    bool nulls_match; /* NULLS NOT DISTINCT */
    bool is_primary;
    bool is_arbiter; /* INSERT ... ON CONFLICT can use the key's index */
} haul_key;

/* A table's keys.  Zeroed, the list is empty. */
typedef struct haul_key_list
{
    haul_key *items;
    size_t count;
    PGresult *indexes; /* the catalog query's result, which the strings point into */
} haul_key_list;

/*
 * Fills an empty list with the table's unique indexes, apart from partial ones and those on
 * expressions or generated columns.  Returns the key on the columns of `list`, such as "a, b", or
 * for NULL the primary key.  Throws if there is none, except that a foreign table, whose indexes
 * cannot be seen, is taken to have the listed key.
 */
const haul_key *haul_key_list_read(haul_key_list *keys, const haul_destination *destination,
                                   PGconn *connection, const char *list);

/* Frees the keys, and leaves the list empty. */
void haul_key_list_free(haul_key_list *keys);

/* Makes a list such as "a, b" the primary key of a table that was just created. */
void haul_key_create(const haul_destination *destination, PGconn *connection, const char *list);

/* A key's column in the row of an alias, with the index's type and collation; from malloc. */
char *haul_key_value(const haul_key_part *part, const char *alias);

/* Appends the condition that two such values are the same to the index. */
void haul_key_put_equal(haul_buffer *sql, const haul_key_part *part, const char *a, const char *b);

/* The condition that the rows of two aliases have the same key; from malloc. */
char *haul_key_match(const haul_key *key, const char *left, const char *right);

/* The key's columns as "a, b", with a prefix such as "t." before each; from malloc. */
char *haul_key_names(const haul_key *key, const char *prefix);

#endif
