/*
 * probe.h: proves as many of one foreign key's distinct keys as it can.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_PROBE_H
#define HAUL_SERVER_FOREIGN_KEY_PROBE_H

#include "server/foreign_key/constraint.h"
#include "server/foreign_key/key_set.h"

/* Why the server has to check a row. */
typedef enum haul_fk_doubt
{
    HAUL_DOUBT_FIRST_ROW, /* only the server's query tests the owner's rights, and tells auditors */
    HAUL_DOUBT_VALUE,     /* HAUL_FK_FOR_SERVER */
    HAUL_DOUBT_CAST,
    HAUL_DOUBT_NO_INDEX,
    HAUL_DOUBT_PARENT, /* the parent row is missing, or could not be locked at once */
    HAUL_DOUBT_KINDS
} haul_fk_doubt;

typedef void (*haul_fk_doubt_callback)(void *owner, haul_fk_row row, haul_fk_doubt doubt);

/*
 * Reads the whole set, and passes the row of each key that is not proved to `on_doubt`.  A key is
 * proved once its parent row is sure to stay until the transaction ends.  The earliest row of all
 * is passed in any case.  The indexes of this statement's tables must be complete.
 */
void haul_fk_probe(const haul_fk_constraint *constraint, haul_fk_set *keys, Size memory_bytes,
                   haul_fk_doubt_callback on_doubt, void *owner);

#endif
