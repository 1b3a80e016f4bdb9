/*
 * spool.c: collects rows in a block, and writes each full block to the file after its length.  The
 * last block stays in memory.  Rows are read where they lie in their block, so they stay aligned.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/buffile.h"

#include "server/runtime/guard.h"
#include "server/upsert/spool.h"

/* A block is full at work_mem, or at this size. */
#define LARGEST_BLOCK ((Size) 4 << 20)

struct haul_spool
{
    haul_guarded_resource resource;
    MemoryContext memory;
    haul_buffer last_block;
    BufFile *file; /* NULL until a block is full */
    uint64 blocks_written;

    uint64 blocks_begun; /* by the current reading */
    haul_buffer read_block;
    const char *next; /* the row to return, in either block */
    const char *end;  /* of that block */
};

static void
free_blocks(void *argument)
{
    haul_spool *spool = argument;

    haul_buffer_free(&spool->last_block);
    haul_buffer_free(&spool->read_block);
}

haul_spool *
haul_spool_create(void)
{
    haul_spool *spool = palloc(sizeof(*spool));

    *spool = (haul_spool){{free_blocks, spool}, CurrentMemoryContext};
    haul_guard_resource(&spool->resource);
    return spool;
}

static void
write_block(haul_spool *spool)
{
    MemoryContext caller = MemoryContextSwitchTo(spool->memory);
    haul_buffer *block = &spool->last_block;

    if (spool->file == NULL)
        spool->file = BufFileCreateTemp(/* interXact = */ false);
    BufFileWrite(spool->file, &block->length, sizeof(block->length));
    BufFileWrite(spool->file, block->data, block->length);
    spool->blocks_written++;
    block->length = 0;
    MemoryContextSwitchTo(caller);
}

void
haul_spool_add(haul_spool *spool, const haul_upsert_row *row)
{
    Size size = haul_upsert_row_size(row);

    if (spool->last_block.length >= Min((Size) work_mem * 1024, LARGEST_BLOCK))
        write_block(spool);
    memcpy(haul_buffer_extend(&spool->last_block, size), row, size);
}

static void
raise_unreadable(void)
{
    ereport(ERROR, errcode_for_file_access(), errmsg("could not read from temporary file"));
}

void
haul_spool_rewind(haul_spool *spool)
{
    if (spool->file != NULL && BufFileSeek(spool->file, 0, 0, SEEK_SET) != 0)
        raise_unreadable();
    spool->blocks_begun = 0;
    spool->next = spool->end = NULL;
}

static const haul_buffer *
read_block(haul_spool *spool)
{
    haul_buffer *block = &spool->read_block;
    size_t length;

    block->length = 0;
    if (BufFileRead(spool->file, &length, sizeof(length)) != sizeof(length) ||
        BufFileRead(spool->file, haul_buffer_extend(block, length), length) != length)
        raise_unreadable();
    return block;
}

const haul_upsert_row *
haul_spool_next(haul_spool *spool)
{
    const haul_upsert_row *row;

    if (spool->next == spool->end)
    {
        const haul_buffer *block;

        if (spool->blocks_begun > spool->blocks_written || spool->last_block.length == 0)
            return NULL;
        block =
            spool->blocks_begun++ < spool->blocks_written ? read_block(spool) : &spool->last_block;
        spool->next = block->data;
        spool->end = block->data + block->length;
    }
    row = (const haul_upsert_row *) spool->next;
    spool->next += haul_upsert_row_size(row);
    return row;
}

void
haul_spool_close(haul_spool *spool)
{
    if (spool->file != NULL)
        BufFileClose(spool->file);
    haul_release_resource(&spool->resource);
}
