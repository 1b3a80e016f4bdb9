/*
 * toaster.c: the four passes of heap_toast_insert_or_update(), with another compressor and without
 * its writes.
 *
 * The server's own functions fetch foreign values, choose each next column and measure the tuple.
 * Compression gives the server's bytes (core/toast), so every decision is the server's too.  A
 * value that is moved out gets a TOAST pointer at once, and chunks.c later stores it and sets the
 * OID.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/toast_compression.h"
#include "access/toast_helper.h"
#include "access/toast_internals.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "server/compat/version.h"
#include "server/heap/toaster.h"
#include "server/runtime/fault.h"

StaticAssertDecl((int) HAUL_TOAST_PGLZ == (int) TOAST_PGLZ_COMPRESSION_ID &&
                     (int) HAUL_TOAST_LZ4 == (int) TOAST_LZ4_COMPRESSION_ID &&
                     HAUL_COMPRESSED_HEADER == VARHDRSZ_COMPRESSED &&
                     HAUL_RAW_LENGTH_BITS == VARLENA_EXTSIZE_BITS,
                 "the core lays out compressed values as the server does");

/* The memory that is kept from row to row, so that usual rows need no malloc(). */
#define KEPT_BYTES (128 << 10)

struct haul_toaster
{
    MemoryContext memory;
    haul_pglz_encoder *encoder; /* made on first use */
};

/* One tuple on its way through the passes. */
typedef struct toasting
{
    haul_toaster *toaster;
    haul_precompressed *ahead;
    ToastTupleContext server; /* its values have TOAST pointers for those that are moved */
    haul_toasted_row row;
} toasting;

haul_toaster *
haul_toaster_create(MemoryContext parent)
{
    haul_toaster *toaster = MemoryContextAllocZero(parent, sizeof(*toaster));

    toaster->memory = AllocSetContextCreate(parent, "pg_haul toaster", KEPT_BYTES, KEPT_BYTES,
                                            ALLOCSET_DEFAULT_MAXSIZE);
    return toaster;
}

MemoryContext
haul_toaster_memory(const haul_toaster *toaster)
{
    return toaster->memory;
}

void
haul_toaster_reset(haul_toaster *toaster)
{
    MemoryContextReset(toaster->memory);
}

/* ---- One value ---- */

/* The method for a column's attcompression.  Compare toast_compress_datum(). */
static haul_toast_method
method_for(char compression)
{
    if (!CompressionMethodIsValid(compression))
        compression = (char) default_toast_compression;
    return compression == TOAST_LZ4_COMPRESSION ? HAUL_TOAST_LZ4 : HAUL_TOAST_PGLZ;
}

/* Compresses with the core's encoder, which needs a padded copy.  Returns NULL for no gain. */
static const char *
compress_with_pglz(haul_toaster *toaster, const char *data, size_t length)
{
    char *copy = MemoryContextAllocHuge(toaster->memory, length + HAUL_PADDING);
    char *varlena = MemoryContextAllocHuge(
        toaster->memory, haul_toast_compress_room(HAUL_TOAST_PGLZ, length) + HAUL_PADDING);
    size_t size;

    if (toaster->encoder == NULL)
        toaster->encoder =
            MemoryContextAllocZero(GetMemoryChunkContext(toaster), haul_pglz_encoder_size());
    memcpy(copy, data, length);
    memset(copy + length, 0, HAUL_PADDING);
    size = haul_toast_compress(toaster->encoder, HAUL_TOAST_PGLZ, copy, length, varlena);
    pfree(copy);
    if (size > 0)
        return varlena;
    pfree(varlena);
    return NULL;
}

/* Compare toast_tuple_try_compression(). */
static void
try_compression(toasting *self, int attribute)
{
    ToastAttrInfo *info = &self->server.ttc_attr[attribute];
    Datum value = self->server.ttc_values[attribute];
    const char *data = VARDATA_ANY(DatumGetPointer(value));
    size_t length = VARSIZE_ANY_EXHDR(DatumGetPointer(value));
    haul_toast_method method = method_for(info->tai_compression);
    const char *varlena;

    CHECK_FOR_INTERRUPTS();
    if (self->ahead != NULL && haul_precompressed_find(self->ahead, method, data, length, &varlena))
        HAUL_FAULT_POINT("compressed_ahead");
    else if (method == HAUL_TOAST_PGLZ)
        varlena = compress_with_pglz(self->toaster, data, length);
    else
        varlena = DatumGetPointer(toast_compress_datum(value, info->tai_compression));
    if (varlena == NULL)
    {
        info->tai_colflags |= TOASTCOL_INCOMPRESSIBLE;
        return;
    }
    self->server.ttc_values[attribute] = self->row.values[attribute] = PointerGetDatum(varlena);
    info->tai_size = (int32) VARSIZE(varlena);
    self->row.has_new_values = true;
}

/* Replaces a value by a TOAST pointer without an OID.  Compare toast_save_datum(). */
static void
move_out(toasting *self, int attribute)
{
    const char *value = DatumGetPointer(self->server.ttc_values[attribute]);
    haul_moved_value moved = {attribute, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
    varatt_external pointer = {.va_rawsize = (int32) (moved.length + VARHDRSZ),
                               .va_extinfo = (uint32) moved.length,
                               .va_toastrelid = self->server.ttc_rel->rd_rel->reltoastrelid};
    char *external = palloc(TOAST_POINTER_SIZE);

    if (VARATT_IS_COMPRESSED(value))
    {
        pointer.va_rawsize = (int32) (VARDATA_COMPRESSED_GET_EXTSIZE(value) + VARHDRSZ);
        pointer.va_extinfo |= VARDATA_COMPRESSED_GET_COMPRESS_METHOD(value) << VARLENA_EXTSIZE_BITS;
    }
    SET_VARTAG_EXTERNAL(external, VARTAG_ONDISK);
    memcpy(VARDATA_EXTERNAL(external), &pointer, sizeof(pointer));

    self->server.ttc_values[attribute] = PointerGetDatum(external);
    self->server.ttc_attr[attribute].tai_colflags |= TOASTCOL_IGNORE;
    self->row.moved[self->row.moved_count++] = moved;
}

/* ---- One tuple ---- */

/* Returns the next attribute for a pass; -1 if there is none, or the data is within `limit`. */
static int
next_attribute(toasting *self, Size limit, bool for_compression, bool is_main)
{
    ToastTupleContext *server = &self->server;

    if (heap_compute_data_size(RelationGetDescr(server->ttc_rel), server->ttc_values,
                               server->ttc_isnull) <= limit)
        return -1;
    return toast_tuple_find_biggest_attribute(server, for_compression, is_main);
}

static void
run_passes(toasting *self)
{
    Relation table = self->server.ttc_rel;
    TupleDesc descriptor = RelationGetDescr(table);
    bool has_nulls = (self->server.ttc_flags & TOAST_HAS_NULLS) != 0;
    bool may_move = OidIsValid(table->rd_rel->reltoastrelid);
    Size header = MAXALIGN(SizeofHeapTupleHeader + (has_nulls ? BITMAPLEN(descriptor->natts) : 0));
    Size limit = RelationGetToastTupleTarget(table, TOAST_TUPLE_TARGET) - header;
    int next;

    /* 1. Compresses EXTENDED values.  Moves out one of those, or EXTERNAL, if too long alone. */
    while ((next = next_attribute(self, limit, true, false)) >= 0)
    {
        if (TupleDescAttr(descriptor, next)->attstorage == TYPSTORAGE_EXTENDED)
            try_compression(self, next);
        else
            self->server.ttc_attr[next].tai_colflags |= TOASTCOL_INCOMPRESSIBLE;
        if (may_move && (Size) self->server.ttc_attr[next].tai_size > limit)
            move_out(self, next);
    }

    /* 2. Moves out more of those. */
    while (may_move && (next = next_attribute(self, limit, false, false)) >= 0)
        move_out(self, next);

    /* 3. Compresses MAIN values. */
    while ((next = next_attribute(self, limit, true, true)) >= 0)
        try_compression(self, next);

    /* 4. Moves those out, but only if the tuple would not fit a page. */
    limit = TOAST_TUPLE_TARGET_MAIN - header;
    while (may_move && (next = next_attribute(self, limit, false, true)) >= 0)
        move_out(self, next);
}

/* Forms the toasted tuple, and finds the pointers in it. */
static void
form_tuple(toasting *self)
{
    TupleDesc descriptor = RelationGetDescr(self->server.ttc_rel);
    haul_toasted_row *row = &self->row;

    if (!row->has_new_values && row->moved_count == 0)
    {
        row->tuple = row->original;
        return;
    }
    row->tuple = heap_form_tuple(descriptor, self->server.ttc_values, row->nulls);
    if (row->moved_count > 0)
        heap_deform_tuple(row->tuple, descriptor, self->server.ttc_values, row->nulls);
    for (int i = 0; i < row->moved_count; i++)
        row->moved[i].pointer = DatumGetPointer(self->server.ttc_values[row->moved[i].attribute]);
}

haul_toasted_row
haul_toast_row(haul_toaster *toaster, Relation table, HeapTuple tuple, haul_precompressed *ahead)
{
    MemoryContext caller = MemoryContextSwitchTo(toaster->memory);
    size_t count = RelationGetNumberOfAttributes(table);
    toasting self = {.toaster = toaster,
                     .ahead = ahead,
                     .server = {.ttc_rel = table,
                                .ttc_values = palloc(count * sizeof(Datum)),
                                .ttc_isnull = palloc(count * sizeof(bool)),
                                .ttc_attr = palloc(count * sizeof(ToastAttrInfo))},
                     .row = {.moved = palloc(count * sizeof(haul_moved_value)),
                             .original = tuple,
                             .values = palloc(count * sizeof(Datum))}};

    /* Only CLUSTER and its kin set this, to keep the OIDs of values. */
    Assert(!OidIsValid(table->rd_toastoid));
    heap_deform_tuple(tuple, RelationGetDescr(table), self.server.ttc_values,
                      self.server.ttc_isnull);
    toast_tuple_init(&self.server);
    memcpy(self.row.values, self.server.ttc_values, count * sizeof(Datum));
    self.row.nulls = self.server.ttc_isnull;
    self.row.has_new_values = (self.server.ttc_flags & TOAST_NEEDS_CHANGE) != 0;

    run_passes(&self);
    form_tuple(&self);
    MemoryContextSwitchTo(caller);
    return self.row;
}

/* Whether two tuples of one table have the same values, byte for byte. */
static bool
have_same_data(HeapTuple a, HeapTuple b)
{
    return a->t_len == b->t_len &&
           memcmp(a->t_data->t_bits, b->t_data->t_bits, a->t_len - SizeofHeapTupleHeader) == 0;
}

/*
 * The server's first pass skips a value that is already compressed, and so may compress others that
 * it would have left alone.  Toasting the new tuple here shows whether it would.
 */
HeapTuple
haul_tuple_for_server(haul_toaster *toaster, Relation table, const haul_toasted_row *row,
                      haul_precompressed *ahead)
{
    MemoryContext caller;
    HeapTuple compressed;

    if (!row->has_new_values)
        return row->original;
    caller = MemoryContextSwitchTo(toaster->memory);
    compressed = heap_form_tuple(RelationGetDescr(table), row->values, row->nulls);
    MemoryContextSwitchTo(caller);
    return compressed->t_len > TOAST_TUPLE_THRESHOLD &&
                   have_same_data(haul_toast_row(toaster, table, compressed, ahead).tuple,
                                  row->tuple)
               ? compressed
               : row->original;
}

/* ---- The helpers' plan ---- */

static haul_toast_storage
storage_of(Form_pg_attribute attribute)
{
    switch (attribute->attstorage)
    {
        case TYPSTORAGE_EXTENDED:
            return HAUL_TOAST_EXTENDED;
        case TYPSTORAGE_EXTERNAL:
            return HAUL_TOAST_EXTERNAL;
        case TYPSTORAGE_MAIN:
            return HAUL_TOAST_MAIN;
        default:
            return HAUL_TOAST_PLAIN;
    }
}

haul_precompress_plan *
haul_plan_precompression(Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);
    haul_precompress_plan *plan =
        palloc(sizeof(*plan) + descriptor->natts * sizeof(haul_toast_attribute));

    /* A partitioned table has no options, and its partitions may each have their own. */
    plan->target = table->rd_rel->relkind == RELKIND_RELATION
                       ? RelationGetToastTupleTarget(table, TOAST_TUPLE_TARGET)
                       : TOAST_TUPLE_TARGET;
    for (int i = 0; i < descriptor->natts; i++)
        plan->attributes[i] =
            (haul_toast_attribute){storage_of(TupleDescAttr(descriptor, i)),
                                   method_for(TupleDescAttr(descriptor, i)->attcompression)};
    return plan;
}
