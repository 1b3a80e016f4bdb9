/*
 * precompress.h: compresses the long values of a tuple chunk on a helper, before the main thread
 * toasts their rows.
 *
 * This decides nothing.  It predicts which values the toaster will try to compress, and keeps the
 * results.  The toaster looks among its row's results for the value's bytes and the method.  So a
 * wrong prediction costs only time, whatever happens to the row and whichever partition gets it.
 */
#ifndef HAUL_TOAST_PRECOMPRESS_H
#define HAUL_TOAST_PRECOMPRESS_H

#include "core/toast/varlena.h"
#include "core/tuple/tuple_chunk.h"

/* What the toaster may do to an attribute: its attstorage. */
typedef enum haul_toast_storage
{
    HAUL_TOAST_PLAIN,
    HAUL_TOAST_EXTENDED,
    HAUL_TOAST_EXTERNAL,
    HAUL_TOAST_MAIN
} haul_toast_storage;

typedef struct haul_toast_attribute
{
    haul_toast_storage storage;
    haul_toast_method method;
} haul_toast_attribute;

/* How a table is toasted. */
typedef struct haul_precompress_plan
{
    size_t target;                     /* the length to which a tuple is shortened */
    haul_toast_attribute attributes[]; /* for each of the layout's */
} haul_precompress_plan;

/* One chunk's results, which point into the tuple chunk.  A zeroed one is empty and ready. */
typedef struct haul_precompressed
{
    haul_buffer entries;
    haul_buffer varlenas;
    int64_t nanoseconds; /* how long they took to make */
    size_t given_bytes;  /* the length of the values... */
    size_t used_bytes;   /* ...and of those that the toaster has asked for */
    size_t lookups;      /* how often it has asked, with success or not */

    /* The current row's entries, and the one of them that is likeliest to be asked for next. */
    size_t first;
    size_t end;
    size_t next;
} haul_precompressed;

/* A stretch of chunks that are left alone, since earlier results went unused.  It starts zeroed. */
typedef struct haul_precompress_pause
{
    size_t length;
    size_t left;
} haul_precompress_pause;

/* One thread's working memory, which the owner releases with free(). */
typedef struct haul_precompress_worker haul_precompress_worker;

/*
 * Adds the chunk's values to an empty result.  Any thread.  *worker is NULL at first, and is
 * created here.  When memory runs out, values are left out.
 */
void haul_precompress(const haul_precompress_plan *plan, const haul_tuple_chunk_plan *chunk_plan,
                      haul_precompress_worker **worker, const haul_tuple_chunk *chunk,
                      haul_precompressed *result);

/* Makes a row of the chunk the current one, and returns `result`.  Rows come in their order. */
haul_precompressed *haul_precompressed_row(haul_precompressed *result, size_t row);

/*
 * Says whether the current row has a result of compressing that data by that method.  If so,
 * *varlena is the compressed value, aligned, or NULL if the data does not compress.
 */
bool haul_precompressed_find(haul_precompressed *result, haul_toast_method method, const char *data,
                             size_t length, const char **varlena);

/*
 * Says whether the coming chunks are worth compressing, judging by one whose rows have been stored.
 * They are not if the toaster asked for nothing.  If it left most results unused, as for rows that
 * WHERE drops or a partition with another method, a pause begins, twice as long as the last.
 */
bool haul_precompress_pays(haul_precompress_pause *pause, const haul_precompressed *result);

/* The memory that the contents take. */
haul_inline size_t
haul_precompressed_bytes(const haul_precompressed *result)
{
    return result->entries.length + result->varlenas.length;
}

/* Empties the result, and frees each buffer that has grown past `keep` bytes. */
void haul_precompressed_reset(haul_precompressed *result, size_t keep);

void haul_precompressed_free(haul_precompressed *result);

#endif
