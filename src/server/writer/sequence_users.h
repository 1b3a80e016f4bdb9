/*
 * sequence_users.h: whether code that runs for a table's rows could use a sequence.
 *
 * Numbers that are drawn ahead of their rows would show to any code that calls nextval(), currval()
 * or lastval(), or reads a sequence.  A sequence has no snapshot, so even a STABLE function could
 * see them.  Only compiled functions that are not volatile, and a few of the server's that are, are
 * trusted not to.  So are the functions of operator classes, which the server may call any number
 * of times.  Code that runs when the statement ends, such as an AFTER trigger, finds every sequence
 * as the server would have left it.
 */
#ifndef HAUL_SERVER_WRITER_SEQUENCE_USERS_H
#define HAUL_SERVER_WRITER_SEQUENCE_USERS_H

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* The end of a reason, which begins with the kind of expression. */
#define HAUL_MAY_USE_SEQUENCE                                                                      \
    " converts a user-defined type, or calls a function that is volatile, not compiled or not "    \
    "parallel safe, and so may use the sequence"

/* Whether an expression, or a list of them, could use a sequence. */
bool haul_may_use_sequence(Node *expression);

/*
 * Looks at the triggers, constraints, generated columns, indexes and partition keys of one table or
 * partition.  Returns a reason that names what could use a sequence, or NULL.
 */
const char *haul_find_sequence_user(Oid table);

/*
 * A search of a table and of its partitions at every level, which can be made in parts.
 *
 * No partition is locked, since the server locks only those that get a row.  One can therefore gain
 * such code until it is opened, and the caller asks again for each partition that has been.
 */
typedef struct haul_sequence_search
{
    List *tables;       /* the OIDs of the table, and of the partitions that are known so far */
    int searched;       /* how many of them */
    const char *reason; /* what haul_find_sequence_user() has found, or NULL */
} haul_sequence_search;

void haul_sequence_search_begin(haul_sequence_search *search, Relation table);

/* Returns whether the search is over.  It pauses once it knows of more than `most_partitions`. */
bool haul_sequence_search_continue(haul_sequence_search *search, uint64 most_partitions);

#endif
