/*
 * key.h: the unique columns on which rows are matched, compared as their index compares them.
 */
#ifndef HAUL_KEY_H
#define HAUL_KEY_H

#include "cli/db/destination.h"

/* One column of a key.  All but `column` are pieces of SQL. */
typedef struct haul_key_part
{
    size_t column;
    const char *sql_name;
    const char *cast, *collate; /* what follows the column in a comparison; may be "" */
    const char *equal, *less; /* operators, or "" for the type's own if the role cannot name them */
    const char *operator_class; /* or "" */
    bool nulls_match;
} haul_key_part;

typedef struct haul_key
{
    bool *columns; /* a flag for each of the table's columns */
    haul_key_part *parts;
    size_t count;
    bool nulls_match; /* NULLS NOT DISTINCT */
    bool is_primary;
    bool is_arbiter; /* INSERT ... ON CONFLICT can use it: the index is here, and not deferrable */
    struct haul_key *next;
} haul_key;

/* The table's unique indexes that are neither partial nor on expressions or generated columns. */
haul_key *haul_keys_read(const haul_destination *destination, PGconn *connection);
void haul_keys_free(haul_key *keys);

/*
 * The key on the columns of a list like "a, b", or for NULL the primary key.  Dies if there is
 * none, except that one is added to *keys for a foreign table, whose indexes cannot be seen.
 */
const haul_key *haul_key_choose(haul_key **keys, const haul_destination *destination,
                                const char *list);

/* Makes such a list the primary key of a table that was just created. */
void haul_key_create(const haul_destination *destination, PGconn *connection, const char *list);

/* Appends the condition that two expressions, with the part's cast and collation, are the same. */
void haul_key_put_equal(haul_buffer *sql, const haul_key_part *part, const char *a, const char *b);

/* The condition that the rows of two aliases have the same key; from malloc. */
char *haul_key_match(const haul_key *key, const char *left, const char *right);

/* "a, b", with a prefix such as "t." before each; from malloc. */
char *haul_key_names(const haul_key *key, const char *prefix);

#endif
