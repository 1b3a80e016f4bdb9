/*
 * spill.h: keeps sorted runs of entries in a temporary file until they go into their index.
 */
#ifndef HAUL_SERVER_INDEX_SPILL_H
#define HAUL_SERVER_INDEX_SPILL_H

#include "server/index/entry.h"

/* Whether the memory would do for merging the batch's runs in the file, if they were one more. */
bool haul_spill_has_room(const haul_index_batch *batch);

/* The size of the buffer that each of those runs may have while they are merged. */
Size haul_spill_buffer_bytes(const haul_index_batch *batch);

/* Starts to merge the batch's runs in memory into one run in the file.  The load goes on. */
void haul_spill_start(haul_index_batch *batch);

/* Waits for the end of that work, if it is under way, and raises any error. */
void haul_spill_finish(haul_index_batch *batch);

/* Frees what an error has left, once no helper is working.  Raises nothing. */
void haul_spill_release(haul_index_batch *batch);

#endif
