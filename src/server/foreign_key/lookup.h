/*
 * lookup.h: finds the index entries for a series of keys in one table's B-tree.
 *
 * Keys may come in any order.  Those that come in the index's order and lie close together are
 * found by walking along the leaves, and the others by a descent each.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_LOOKUP_H
#define HAUL_SERVER_FOREIGN_KEY_LOOKUP_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "server/foreign_key/encode.h"

typedef struct haul_fk_lookup haul_fk_lookup;

/*
 * Opens an index of a locked table that tests equality as the constraint does, or returns NULL.
 * `attributes` are the table's own for constraint->columns.  The scans allocate in the memory
 * context that is current at each call.
 */
haul_fk_lookup *haul_fk_lookup_create(const haul_fk_constraint *constraint, Relation table,
                                      const AttrNumber *attributes, Snapshot snapshot);

/*
 * Writes the TIDs of up to `most` index entries that have the key, and returns their number.  A
 * unique key has several while old versions of its row remain.  `key` is the entry, decoded.
 */
int haul_fk_lookup_find(haul_fk_lookup *lookup, const haul_fk_entry *entry,
                        const haul_fk_values *key, ItemPointerData *tids, int most);

/* Whether the lookup has a scan, which holds memory and a pin; and ends that scan for now. */
bool haul_fk_lookup_is_scanning(const haul_fk_lookup *lookup);
void haul_fk_lookup_pause(haul_fk_lookup *lookup);

void haul_fk_lookup_close(haul_fk_lookup *lookup);

#endif
