/*
 * page.h: puts leaves that were built in private memory into a B-tree, and logs them.
 */
#ifndef HAUL_SERVER_INDEX_PAGE_H
#define HAUL_SERVER_INDEX_PAGE_H

#include "server/index/leaf.h"

#define HAUL_MOST_SPARE_BLOCKS 64

/* Blocks that have been added to an index for leaves to come, and are pinned.  It starts zeroed. */
typedef struct haul_spare_blocks
{
    uint32 count;
    uint32 used;
    Buffer buffers[HAUL_MOST_SPARE_BLOCKS];
} haul_spare_blocks;

/* Adds blocks for that many more leaves, if there are none left and it pays.  Hold no lock. */
void haul_reserve_leaf_blocks(Relation index, haul_spare_blocks *spares, Size wanted);

/* Unpins the blocks that were not used.  VACUUM will offer them for reuse. */
void haul_release_leaf_blocks(haul_spare_blocks *spares);

/* Gives the locked leaf the tuples of that page, which has the same high key and every old TID. */
void haul_replace_leaf(haul_leaf_writer *writer, Page page);

/*
 * Gives the locked leaf the tuples of `left`, and a new right sibling those of `right`, which has
 * the old high key.  The two have every old TID.  Releases the leaf, and returns the sibling's
 * block, of which `right` is then an exact copy.
 */
BlockNumber haul_split_leaf(haul_leaf_writer *writer, Page left, Page right,
                            haul_spare_blocks *spares);

#endif
