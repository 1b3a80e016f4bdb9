/*
 * constraint.h: what the catalogs say about one foreign key.  Compare ri_LoadConstraintInfo().
 *
 * This is a copy that no invalidation can change.  It takes no lock on the parent, whose key
 * columns cannot be altered while the referring table is locked.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_CONSTRAINT_H
#define HAUL_SERVER_FOREIGN_KEY_CONSTRAINT_H

#include "access/attnum.h"

/* How a column's values are written in an entry; see encode.c. */
typedef enum haul_fk_coding
{
    HAUL_FK_BY_VALUE,
    HAUL_FK_FIXED,
    HAUL_FK_STRING,
    HAUL_FK_VARIABLE
} haul_fk_coding;

typedef struct haul_fk_column
{
    int position; /* in the constraint's own list of columns */
    AttrNumber parent_attribute;
    Oid type;     /* of the referring column */
    Oid equality; /* the operator, whose left side is the parent's */
    haul_fk_coding coding;
    int width; /* the type's typlen */
} haul_fk_column;

typedef struct haul_fk_constraint
{
    Oid oid; /* of the topmost constraint, if the referring table is a partition */
    Oid parent;
    bool match_full;
    bool needs_cast;     /* a referring value cannot be given to its operator as it is */
    bool runs_user_code; /* a cast or an operator is not a compiled function */
    bool fits_one_word;  /* all columns are passed by value, and take 8 bytes at most */
    int column_count;
    haul_fk_column columns[INDEX_MAX_KEYS]; /* in the order of the parent's index */
} haul_fk_constraint;

/* The topmost ancestor of a constraint, which all partitions of the referring table share. */
Oid haul_fk_root_constraint(Oid constraint);

void haul_fk_describe(haul_fk_constraint *constraint, Oid root);

/* Fills in the referring columns of one table's own constraint, in the order of root->columns. */
void haul_fk_find_attributes(const haul_fk_constraint *root, Oid own, AttrNumber *attributes);

#endif
