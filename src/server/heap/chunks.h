/*
 * chunks.h: stores the values that are moved out of one table's rows, as chunks in its TOAST table.
 *
 * Chunks are held back like rows.  The caller must have a row's chunks written before the row,
 * since an index expression or another session's exclusion check may read the value from then on.
 */
#ifndef HAUL_SERVER_HEAP_CHUNKS_H
#define HAUL_SERVER_HEAP_CHUNKS_H

#include "server/heap/builder.h"
#include "server/heap/toaster.h"

typedef struct haul_chunk_writer haul_chunk_writer;

/* Opens the table's TOAST table.  `options` are the server's TABLE_INSERT_*. */
haul_chunk_writer *haul_chunk_writer_begin(haul_store_shared *shared, Relation table, int options,
                                           haul_step *step);

/* The memory that waiting chunks take.  Under logical decoding, the caller has to bound this. */
size_t haul_chunk_writer_bytes(const haul_chunk_writer *writer);

/* Takes the moved values of the table's row of that number, and sets their OIDs in its tuple. */
void haul_chunk_writer_add(haul_chunk_writer *writer, const haul_toasted_row *row, uint64 number);

/*
 * Writes and indexes the chunks of at least the rows with numbers below `end`.  Under logical
 * decoding, exactly those rows must be the next that the transaction inserts, in one multi-insert.
 */
void haul_chunk_writer_write(haul_chunk_writer *writer, uint64 end);

/* Closes the TOAST table, once all chunks are written.  Its lock is kept. */
void haul_chunk_writer_end(haul_chunk_writer *writer);

#endif
