/*
 * row_lock.h: makes sure that parent rows exist, and that they stay until the transaction ends.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_ROW_LOCK_H
#define HAUL_SERVER_FOREIGN_KEY_ROW_LOCK_H

#include "storage/block.h"
#include "storage/off.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/*
 * Takes up to MaxHeapTuplesPerPage offsets on one page of a heap, at which index entries point.
 * Sets kept[i] if the snapshot sees a version of row i that no other transaction can now delete or
 * give another key.  The index entries must have been read after the snapshot was taken.
 */
void haul_fk_keep_rows(Relation table, Snapshot snapshot, BlockNumber block,
                       const OffsetNumber *offsets, int count, bool *kept);

#endif
