/*
 * page.h: puts leaves that were built in private memory into a B-tree, and logs them.
 */
#ifndef HAUL_SERVER_INDEX_PAGE_H
#define HAUL_SERVER_INDEX_PAGE_H

#include "server/index/leaf.h"

/*
 * Adds spare blocks for that many more leaves, if the writer has none left and it pays.  Hold no
 * lock.  VACUUM will offer for reuse any that the pass does not use.
 */
void haul_reserve_leaf_blocks(haul_leaf_writer *writer, Size wanted);

/* Gives the locked leaf the tuples of that page, which has the same high key and every old TID. */
void haul_replace_leaf(haul_leaf_writer *writer, Page page);

/*
 * Gives the locked leaf the tuples of `left`, and a new right sibling those of `right`, which has
 * the old high key.  The two have every old TID.  Releases the leaf, and returns the sibling's
 * block, of which `right` is then an exact copy.
 */
BlockNumber haul_split_leaf(haul_leaf_writer *writer, Page left, Page right);

#endif
