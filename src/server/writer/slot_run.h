/*
 * slot_run.h: collects rows that come in slots into runs of packed tuples, for the table writer.
 */
#ifndef HAUL_SERVER_WRITER_SLOT_RUN_H
#define HAUL_SERVER_WRITER_SLOT_RUN_H

#include "server/writer/pack.h"
#include "server/writer/writer.h"

/* A run ends at either limit.  It is still in the processor's cache when the writer copies it. */
#define HAUL_SLOT_RUN_BYTES (16 << 10)
#define HAUL_SLOT_RUN_ROWS 512

/* It starts zeroed, and the owner initialises `packer`. */
typedef struct haul_slot_run
{
    haul_slot_packer packer;
    size_t count;
    uint64 first_line;
    uint32 starts[HAUL_SLOT_RUN_ROWS + 1];
    uint32 lines[HAUL_SLOT_RUN_ROWS]; /* from first_line */
    char bytes[HAUL_SLOT_RUN_BYTES + HAUL_PACKED_SLOT_ROOM];
} haul_slot_run;

/*
 * Packs a row behind the run's tuples, and returns it; or NULL where haul_pack_slot() returns 0.
 * Unless it is kept, the tuple lasts until the next call, even if the run is sent meanwhile.
 */
static inline const char *
haul_slot_run_pack(haul_slot_run *run, TupleTableSlot *slot)
{
    char *packed = run->bytes + run->starts[run->count];
    size_t stride = haul_pack_slot(&run->packer, slot, packed);

    run->starts[run->count + 1] = run->starts[run->count] + (uint32) stride;
    return stride > 0 ? packed : NULL;
}

/*
 * Makes the tuple that was just packed a part of the run, and returns whether the run is full.  The
 * line must be within 32 bits of first_line.
 */
static inline bool
haul_slot_run_keep(haul_slot_run *run, uint64 line)
{
    if (run->count == 0)
        run->first_line = line;
    run->lines[run->count++] = (uint32) (line - run->first_line);
    return run->count == HAUL_SLOT_RUN_ROWS || run->starts[run->count] >= HAUL_SLOT_RUN_BYTES;
}

/* Gives the writer the run's tuples, if it has any, and returns their length. */
static inline size_t
haul_slot_run_send(haul_slot_run *run, haul_table_writer *writer)
{
    haul_tuple_run tuples = {run->bytes, run->starts, run->count};

    if (tuples.count > 0)
        haul_writer_add_run(writer, tuples, run->first_line, run->lines);
    run->count = 0;
    return tuples.starts[tuples.count];
}

/* Gives a virtual slot the values of another slot, for a row that the writer may change. */
static inline TupleTableSlot *
haul_borrow_values(TupleTableSlot *values, TupleTableSlot *from)
{
    int count = values->tts_tupleDescriptor->natts;

    ExecClearTuple(values);
    slot_getallattrs(from);
    memcpy(values->tts_values, from->tts_values, count * sizeof(Datum));
    memcpy(values->tts_isnull, from->tts_isnull, count * sizeof(bool));
    return ExecStoreVirtualTuple(values);
}

#endif
