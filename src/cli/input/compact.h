/*
 * compact.h: reads rows from a copy that has no blank or short ones.  Any thread.
 */
#ifndef HAUL_INPUT_COMPACT_H
#define HAUL_INPUT_COMPACT_H

#include "cli/input/file_reader.h"

/* A copy of some rows of a chunk, without blank rows and with short ones padded. */
typedef struct haul_compacted
{
    haul_chunk chunk;
    size_t count;
    uint32_t *own_end;  /* for each row, in the original chunk */
    uint32_t *full_end; /* and after the blank rows that follow */
    uint32_t *blanks;   /* how many those are */
    uint32_t *fields;   /* how many it had before padding */
} haul_compacted;

/* Copies the chunk's next rows into the batch's arena.  False if they are best read in place. */
bool haul_compact(haul_file_reader *reader, const haul_chunk *chunk, haul_batch *batch,
                  haul_compacted *copy);

/* Parses the copy, with the contract of haul_next_rows(). */
bool haul_compacted_parse(const haul_compacted *copy, haul_row_walk *walk, haul_batch *batch,
                          size_t field_count, haul_error *error);

/* Moves the batch's positions, and the chunk, to where the copied rows came from. */
void haul_compacted_finish(const haul_compacted *copy, haul_rows_end end, haul_batch *batch,
                           haul_chunk *chunk);

#endif
