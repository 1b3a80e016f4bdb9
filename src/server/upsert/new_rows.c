/*
 * new_rows.c: packs new rows into runs if the writer takes those, and otherwise adds them singly.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/rel.h"

#include "server/upsert/new_rows.h"
#include "server/writer/pack.h"

/* A run ends at either limit.  It is still in the processor's cache when the writer copies it. */
#define RUN_BYTES (16 << 10)
#define RUN_ROWS 512

struct haul_new_rows
{
    haul_table_writer *writer;
    haul_row_position *position;
    EState *estate;
    haul_slot_packer packer;
    TupleTableSlot *values; /* for a row that goes singly, which the writer may change */
    bool takes_runs;

    uint64 first_line;
    size_t count;
    uint32 starts[RUN_ROWS + 1];
    uint32 lines[RUN_ROWS]; /* from first_line */
    char run[RUN_BYTES + HAUL_PACKED_SLOT_ROOM];
};

haul_new_rows *
haul_new_rows_begin(haul_table_writer *writer, const ModifyTableState *modify,
                    haul_row_position *position, uint64 bytes)
{
    haul_new_rows *self = palloc0(sizeof(*self));
    TupleDesc descriptor = RelationGetDescr(modify->rootResultRelInfo->ri_RelationDesc);

    self->writer = writer;
    self->position = position;
    self->estate = modify->ps.state;
    self->values = ExecAllocTableSlot(&self->estate->es_tupleTable, descriptor, &TTSOpsVirtual);
    haul_slot_packer_init(&self->packer, descriptor, /* frozen = */ false,
                          /* needs_all_columns = */ true);
    haul_writer_expect(writer, (haul_load_size){.input_bytes = bytes, .tuple_bytes = bytes});
    self->takes_runs = haul_writer_takes_runs(writer);
    return self;
}

void
haul_new_rows_flush(haul_new_rows *self)
{
    if (self->count == 0)
        return;
    haul_writer_add_run(self->writer, (haul_tuple_run){self->run, self->starts, self->count},
                        self->first_line, self->lines);
    self->count = 0;
}

/* The tuples that wait go first.  Their bytes, and those of `packed`, stay as they are. */
static const char *
add_singly(haul_new_rows *self, TupleTableSlot *slot, const char *packed, uint64 line)
{
    TupleTableSlot *values = ExecClearTuple(self->values);
    int count = values->tts_tupleDescriptor->natts;

    haul_new_rows_flush(self);
    slot_getallattrs(slot);
    memcpy(values->tts_values, slot->tts_values, count * sizeof(Datum));
    memcpy(values->tts_isnull, slot->tts_isnull, count * sizeof(bool));
    ResetPerTupleExprContext(self->estate);
    self->position->line = line;
    return haul_writer_add_row(
        self->writer, (haul_pending_row){.slot = ExecStoreVirtualTuple(values), .packed = packed});
}

const char *
haul_new_rows_add(haul_new_rows *self, TupleTableSlot *slot, uint64 line)
{
    char *packed;
    size_t stride;

    if (self->count == RUN_ROWS || self->starts[self->count] >= RUN_BYTES ||
        line - self->first_line > PG_UINT32_MAX)
        haul_new_rows_flush(self);
    packed = self->run + self->starts[self->count];
    stride = haul_pack_slot(&self->packer, slot, packed);
    if (stride == 0 || !self->takes_runs)
        return add_singly(self, slot, stride > 0 ? packed : NULL, line);

    if (self->count == 0)
        self->first_line = line;
    self->lines[self->count] = (uint32) (line - self->first_line);
    self->starts[self->count + 1] = self->starts[self->count] + (uint32) stride;
    self->count++;
    return NULL;
}
