/*
 * key.h: the unique columns on which rows are matched, compared as their index compares them.
 *
 * Keys and pieces of SQL are made in the arena that is passed.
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
    const char *less, *equal;   /* the operators; "" if the role cannot name the class */
    bool nulls_match;           /* the key is NULLS NOT DISTINCT, and the column can be NULL */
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

/* A table's keys. */
typedef struct haul_key_list
{
    haul_key *items;
    size_t count;
} haul_key_list;

/*
 * Fills `keys` with the table's unique indexes, apart from partial ones and those on expressions or
 * generated columns.  Returns the key on the columns of `list`, such as "a, b", or for NULL the
 * primary key.  Throws if there is none, except that a foreign table, whose indexes cannot be seen,
 * is taken to have the listed key.
 */
const haul_key *haul_key_list_read(haul_arena *arena, haul_key_list *keys,
                                   const haul_destination *destination, PGconn *connection,
                                   const char *list);

/* Makes the columns of a list such as "a, b" the primary key of a table that was just created. */
void haul_key_create(const haul_destination *destination, PGconn *connection, const char *list);

/* Whether some column of the key can be NULL. */
bool haul_key_is_nullable(const haul_key *key, const haul_table *table);

/* SQL for a key's column in the row `alias`, with the index's type and collation. */
const char *haul_key_value(haul_arena *arena, const haul_key_part *part, const char *alias);

/*
 * The condition that two results of haul_key_value() are equal to the index.  The condition may
 * hold an OR, so the caller must put it in parentheses.
 */
const char *haul_key_equal(haul_arena *arena, const haul_key_part *part, const char *a,
                           const char *b);

/* The condition that the rows of two aliases have the same key. */
const char *haul_key_match(haul_arena *arena, const haul_key *key, const char *a, const char *b);

/* The key's columns as "a, b", with a prefix such as "t." before each. */
const char *haul_key_names(haul_arena *arena, const haul_key *key, const char *prefix);

#endif
