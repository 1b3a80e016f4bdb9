/*
 * rewrite.h: builds whole leaves from one leaf's tuples and the many entries that belong among
 * them.
 */
#ifndef HAUL_SERVER_INDEX_REWRITE_H
#define HAUL_SERVER_INDEX_REWRITE_H

#include "server/index/leaf.h"

/*
 * Inserts the placed entries by rewriting the locked leaf, and releases that.  If another backend
 * comes between two leaves, only the first entries go in.  Returns false, and changes nothing, if
 * the entries should rather be added one by one.
 */
bool haul_rewrite_leaf(haul_leaf_writer *writer);

#endif
