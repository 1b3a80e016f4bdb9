/*
 * toaster.h: decides what becomes of a long tuple's values, exactly as the server's toaster would,
 * and compresses them.  Nothing is written here.
 */
#ifndef HAUL_SERVER_HEAP_TOASTER_H
#define HAUL_SERVER_HEAP_TOASTER_H

#include "access/htup.h"
#include "utils/relcache.h"

#include "core/toast/precompress.h"

/* Working memory, which serves any table. */
typedef struct haul_toaster haul_toaster;

/* A value that is to be moved out of its tuple. */
typedef struct haul_moved_value
{
    int attribute;    /* from 0 */
    const char *data; /* what its chunks hold */
    size_t length;
    char *pointer; /* the TOAST pointer in the toasted tuple, whose value OID is not set */
} haul_moved_value;

/* What the toaster has made of a tuple. */
typedef struct haul_toasted_row
{
    HeapTuple tuple;
    haul_moved_value *moved; /* in the order in which the server would store them */
    int moved_count;

    /* The rest is private. */
    HeapTuple original;
    Datum *values; /* fetched and compressed, but none of them moved */
    bool *nulls;
    bool has_new_values;
} haul_toasted_row;

haul_toaster *haul_toaster_create(MemoryContext parent);

/*
 * Toasts a tuple, which may hold any kind of varlena.  `ahead` has what helpers have compressed, or
 * is NULL.  The result points into both, and lasts until haul_toaster_reset().
 */
haul_toasted_row haul_toast_row(haul_toaster *toaster, Relation table, HeapTuple tuple,
                                haul_precompressed *ahead);

/*
 * Returns a tuple of which the server's own toaster makes the same as row->tuple.  If that holds
 * for a tuple with the values already compressed, the server is spared the work; otherwise this is
 * the original.
 */
HeapTuple haul_tuple_for_server(haul_toaster *toaster, Relation table, const haul_toasted_row *row,
                                haul_precompressed *ahead);

/* The memory that holds the results.  haul_toaster_reset() empties it. */
MemoryContext haul_toaster_memory(const haul_toaster *toaster);
void haul_toaster_reset(haul_toaster *toaster);

/* Describes a table's storage modes and compression methods, as they are now, for helpers. */
haul_precompress_plan *haul_plan_precompression(Relation table);

#endif
