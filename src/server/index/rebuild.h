/*
 * rebuild.h: indexes that get no entries during a load, and are built by the server after it.
 */
#ifndef HAUL_SERVER_INDEX_REBUILD_H
#define HAUL_SERVER_INDEX_REBUILD_H

#include "nodes/execnodes.h"
#include "storage/buffile.h"

/* A statement's postponed indexes.  It starts zeroed but for the first three fields. */
typedef struct haul_rebuilder
{
    EState *estate;
    MemoryContext memory;
    uint64 *line;
    List *tables;
    BufFile *journal; /* the table, TID and line of every row */
} haul_rebuilder;

typedef struct haul_rebuild_table haul_rebuild_table;

/* Whether the server could build this index, of a table that is new and empty, after the load. */
bool haul_rebuild_is_possible(Relation index);

/* `postponed` is a copy of `whole` that has only the indexes to build. */
haul_rebuild_table *haul_rebuild_add_table(haul_rebuilder *builder, ResultRelInfo *whole,
                                           ResultRelInfo *postponed);

/* Takes a row that is in the heap, and is the scan tuple of the estate's per-tuple context. */
void haul_rebuild_note_row(haul_rebuild_table *table, TupleTableSlot *slot, uint64 line);

/* Brings every postponed index up to date, and forgets the tables. */
void haul_rebuild_all(haul_rebuilder *builder);

#endif
