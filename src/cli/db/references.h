/*
 * references.h: the foreign keys that refer to the table being loaded.
 */
#ifndef HAUL_REFERENCES_H
#define HAUL_REFERENCES_H

#include "cli/db/destination.h"

/* The fields of a foreign key.  In their SQL, c is a referring row and t the row referred to. */
enum
{
    HAUL_REFERENCE_LABEL,      /* the referring table, for messages */
    HAUL_REFERENCE_CHILD,      /* the referring table, for FROM */
    HAUL_REFERENCE_PARENT,     /* the table or one of its partitions, for FROM */
    HAUL_REFERENCE_CONDITION,  /* the condition that joins c to t */
    HAUL_REFERENCE_VALUES,     /* the columns of t in that condition */
    HAUL_REFERENCE_IS_OWN,     /* the rows that refer may be the table's own */
    HAUL_REFERENCE_IS_HIDDEN,  /* row security may hide referring rows, which a cascade sees */
    HAUL_REFERENCE_ON_DELETE,  /* deleting t changes c */
    HAUL_REFERENCE_ON_UPDATE,  /* changing t's values changes c */
    HAUL_REFERENCE_TO_FLAGGED, /* all of the key's columns of t are flagged */
    HAUL_REFERENCE_OF_FLAGGED  /* all of its columns of c are flagged, going by name */
};

/* Returns one row for each foreign key.  `flags` has an entry for each of the table's columns. */
PGresult *haul_references_read(const haul_destination *destination, PGconn *connection,
                               const bool *flags);

#endif
