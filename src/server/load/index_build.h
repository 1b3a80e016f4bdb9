/*
 * index_build.h: indexes that get no entries during a load, and are built by the server after it.
 */
#ifndef HAUL_INDEX_BUILD_H
#define HAUL_INDEX_BUILD_H

#include "nodes/execnodes.h"
#include "storage/buffile.h"

/* A statement's postponed indexes.  It starts zeroed but for the first three fields. */
typedef struct haul_builder
{
    EState *estate;
    MemoryContext memory;
    uint64 *line;
    List *tables;
    BufFile *journal; /* the table, address and line of every row */
} haul_builder;

typedef struct haul_build_table haul_build_table;

/* Whether the server could build this index, of a table that is new and empty, after the load. */
bool haul_build_is_possible(Relation index);

/* `postponed` is a copy of `whole` that has only the indexes to build. */
haul_build_table *haul_build_add_table(haul_builder *builder, ResultRelInfo *whole,
                                       ResultRelInfo *postponed);

/* Takes a row that is in the heap, and is the scan tuple of the estate's per-tuple context. */
void haul_build_note_row(haul_build_table *table, TupleTableSlot *slot, uint64 line);

/* Brings every postponed index up to date, and forgets the tables. */
void haul_build_all(haul_builder *builder);

#endif
