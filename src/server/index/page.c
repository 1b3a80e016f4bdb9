/*
 * page.c: the one place where pg_haul replaces a leaf of a B-tree, or adds one.
 *
 * A leaf is added as the server's splits add one, so the tree is valid after each WAL record, on a
 * standby too.  The first record links the new leaf to both its neighbours, and marks the left one
 * as incompletely split.  The server then adds the downlink.  If an error or a crash comes between
 * the two, the next insert does that, as it would after a split of the server's.
 *
 * Tuples only ever move to the new leaf, which is what scans and VACUUM allow for.  A new block is
 * all zeros until the critical section that links it, so no failure can leave a page that looks
 * live and cannot be reached.  Compare _bt_split().
 */
#include "postgres.h"

#include "access/nbtxlog.h"
#include "access/xloginsert.h"
#include "storage/freespace.h"
#include "storage/predicate.h"

#include "server/compat/heap.h"
#include "server/compat/index.h"
#include "server/index/page.h"
#include "server/runtime/fault.h"

/* How many blocks are added at once.  For fewer leaves, they are added one by one. */
#define FEWEST_SPARE_BLOCKS 4
#define MOST_SPARE_BLOCKS 64

/* Spare blocks are not kept pinned, since the pass may wait for a transaction before it uses them.
 */
void
haul_reserve_leaf_blocks(haul_leaf_writer *writer, Size wanted)
{
    Relation index = writer->batch->index;
    Buffer buffers[MOST_SPARE_BLOCKS];

    /* The pages that VACUUM has freed are used first. */
    if (writer->spare_count > 0 || wanted < FEWEST_SPARE_BLOCKS ||
        GetPageWithFreeSpace(index, BLCKSZ / 2) != InvalidBlockNumber)
        return;
    writer->spare_count =
        haul_add_blocks(index, /* ring = */ NULL, (uint32) Min(wanted, MOST_SPARE_BLOCKS), buffers);
    writer->next_spare = BufferGetBlockNumber(buffers[0]);
    for (uint32 i = 0; i < writer->spare_count; i++)
    {
        Assert(BufferGetBlockNumber(buffers[i]) == writer->next_spare + i);
        ReleaseBuffer(buffers[i]);
    }
    HAUL_FAULT_POINT("index_extended");
}

/*
 * Returns a locked block for a new leaf.  VACUUM may have offered a spare block to another backend,
 * and waiting for its lock could then deadlock.  Compare _bt_allocbuf().
 */
static Buffer
take_block(haul_leaf_writer *writer)
{
    const haul_index_batch *batch = writer->batch;

    while (writer->spare_count > 0)
    {
        Buffer buffer = ReadBuffer(batch->index, writer->next_spare++);

        writer->spare_count--;
        if (!_bt_conditionallockbuf(batch->index, buffer))
            ReleaseBuffer(buffer);
        else if (!PageIsNew(BufferGetPage(buffer)))
            _bt_relbuf(batch->index, buffer);
        else
            return buffer;
    }
    return haul_btree_new_page(batch->index, batch->heap);
}

/* Does what comes before any change of the leaf, and gives the page its special space and LSN. */
static void
prepare_change(const haul_leaf_writer *writer, Page page)
{
    BTPageOpaque old = BTPageGetOpaque(writer->page);

    Assert(P_ISLEAF(old) && !P_IGNORE(old) && !P_INCOMPLETE_SPLIT(old));
    CheckForSerializableConflictIn(writer->batch->index, NULL, BufferGetBlockNumber(writer->leaf));
    HAUL_FAULT_POINT("leaf_planned");
    *BTPageGetOpaque(page) = *old;
    BTPageGetOpaque(page)->btpo_flags &= ~BTP_HAS_GARBAGE;
    PageSetLSN(page, PageGetLSN(writer->page));
}

void
haul_replace_leaf(haul_leaf_writer *writer, Page page)
{
    prepare_change(writer, page);
    START_CRIT_SECTION();
    memcpy(writer->page, page, BLCKSZ);
    MarkBufferDirty(writer->leaf);
    HAUL_FAULT_POINT("leaf_changed");
    if (RelationNeedsWAL(writer->batch->index))
        log_newpage_buffer(writer->leaf, /* page_std = */ true);
    else
        haul_btree_set_fake_lsn(writer->batch->index, writer->leaf);
    END_CRIT_SECTION();
}

/* Locks the leaf's right sibling, if it has one.  Locks are always coupled from left to right. */
static Buffer
lock_sibling(const haul_leaf_writer *writer)
{
    Relation index = writer->batch->index;
    BlockNumber next = BTPageGetOpaque(writer->page)->btpo_next;
    Buffer sibling;

    if (next == P_NONE)
        return InvalidBuffer;
    sibling = _bt_getbuf(index, next, BT_WRITE);
    if (BTPageGetOpaque(BufferGetPage(sibling))->btpo_prev != BufferGetBlockNumber(writer->leaf))
        ereport(ERROR,
                (errcode(ERRCODE_INDEX_CORRUPTED),
                 errmsg("block %u of index \"%s\" does not link back to block %u", next,
                        RelationGetRelationName(index), BufferGetBlockNumber(writer->leaf))));
    return sibling;
}

/*
 * Writes the server's record for a split.  Replay takes the right page's tuples from the record,
 * whatever they are, and the left page from its image, without looking at the record's offsets.
 */
static void
log_split(Buffer left, Buffer right, Buffer sibling)
{
    PageHeader added = (PageHeader) BufferGetPage(right);
    xl_btree_split record;
    XLogRecPtr end;

    memset(&record, 0, sizeof(record));
    record.firstrightoff = record.newitemoff = PageGetMaxOffsetNumber(BufferGetPage(left));
    XLogBeginInsert();
    XLogRegisterData((char *) &record, SizeOfBtreeSplit);
    XLogRegisterBuffer(0, left, REGBUF_STANDARD | REGBUF_FORCE_IMAGE);
    XLogRegisterBuffer(1, right, REGBUF_WILL_INIT);
    if (added->pd_upper < added->pd_special)
        XLogRegisterBufData(1, (char *) added + added->pd_upper,
                            added->pd_special - added->pd_upper);
    if (BufferIsValid(sibling))
        XLogRegisterBuffer(2, sibling, REGBUF_STANDARD);
    end = XLogInsert(RM_BTREE_ID, XLOG_BTREE_SPLIT_R);

    PageSetLSN(BufferGetPage(left), end);
    PageSetLSN(BufferGetPage(right), end);
    if (BufferIsValid(sibling))
        PageSetLSN(BufferGetPage(sibling), end);
}

/* Links the two pages, and marks them so that a VACUUM in progress finds the tuples that move. */
static void
link_pages(const haul_leaf_writer *writer, Page left, Page right, Buffer added, Buffer sibling)
{
    BTPageOpaque left_links = BTPageGetOpaque(left);
    BTPageOpaque right_links = BTPageGetOpaque(right);

    left_links->btpo_flags &= ~(BTP_ROOT | BTP_SPLIT_END);
    left_links->btpo_cycleid = _bt_vacuum_cycleid(writer->batch->index);
    *right_links = *left_links;
    left_links->btpo_flags |= BTP_INCOMPLETE_SPLIT;
    left_links->btpo_next = BufferGetBlockNumber(added);
    right_links->btpo_prev = BufferGetBlockNumber(writer->leaf);
    if (BufferIsValid(sibling) &&
        BTPageGetOpaque(BufferGetPage(sibling))->btpo_cycleid != right_links->btpo_cycleid)
        right_links->btpo_flags |= BTP_SPLIT_END;
}

BlockNumber
haul_split_leaf(haul_leaf_writer *writer, Page left, Page right)
{
    Relation index = writer->batch->index;
    Buffer leaf = writer->leaf;
    Buffer sibling;
    Buffer added;
    BlockNumber block;

    prepare_change(writer, left);
    sibling = lock_sibling(writer);
    added = take_block(writer);
    block = BufferGetBlockNumber(added);

    START_CRIT_SECTION();
    link_pages(writer, left, right, added, sibling);
    memcpy(writer->page, left, BLCKSZ);
    memcpy(BufferGetPage(added), right, BLCKSZ);
    MarkBufferDirty(leaf);
    MarkBufferDirty(added);
    if (BufferIsValid(sibling))
    {
        BTPageGetOpaque(BufferGetPage(sibling))->btpo_prev = block;
        MarkBufferDirty(sibling);
    }
    HAUL_FAULT_POINT("leaf_changed");
    if (RelationNeedsWAL(index))
        log_split(leaf, added, sibling);
    else
    {
        haul_btree_set_fake_lsn(index, leaf);
        haul_btree_set_fake_lsn(index, added);
        if (BufferIsValid(sibling))
            haul_btree_set_fake_lsn(index, sibling);
    }
    END_CRIT_SECTION();

    PageSetLSN(right, PageGetLSN(BufferGetPage(added)));
    if (BufferIsValid(sibling))
        _bt_relbuf(index, sibling);
    PredicateLockPageSplit(index, BufferGetBlockNumber(leaf), block);
    _bt_relbuf(index, added);
    HAUL_FAULT_POINT("leaf_split");

    /* The server's cached rightmost leaf is stale now, and it asserts that after some splits. */
    RelationSetTargetBlock(index, InvalidBlockNumber);
    writer->leaf = InvalidBuffer;
    haul_btree_finish_split(index, writer->batch->heap, leaf, writer->stack);
    haul_leaf_unlock(writer);
    return block;
}
