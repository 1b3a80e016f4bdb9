/*
 * references.h: the foreign keys that refer to the table being loaded.
 */
#ifndef HAUL_REFERENCES_H
#define HAUL_REFERENCES_H

#include "cli/db/destination.h"

/* One foreign key.  In its SQL, c is a referring row and t the row that is referred to. */
typedef struct haul_reference
{
    const char *label;           /* the referring table, for messages */
    const char *child, *parent;  /* the tables of c and t, for FROM; t's may be a partition */
    const char *condition;       /* that joins c to t */
    const char *values;          /* the columns of t in that condition */
    bool is_own;                 /* the referring rows may be the destination's own */
    bool is_hidden;              /* row security may hide referring rows, which a cascade sees */
    bool on_delete, on_update;   /* deleting t, or changing its values, changes c */
    bool to_flagged, of_flagged; /* see haul_references_read() */
} haul_reference;

/*
 * Lists the foreign keys in an arena; an entry without a label ends the list.  `flags` has an entry
 * for each of the table's columns, and serves only to set two fields.  to_flagged says that all the
 * referenced columns are flagged.  of_flagged says that all the referring columns have the names of
 * flagged columns, which matters if the table refers to itself.
 */
const haul_reference *haul_references_read(haul_arena *arena, const haul_destination *destination,
                                           PGconn *connection, const bool *flags);

#endif
