/*
 * varlena.h: compressed values as the server stores them; and an overview of toast/.
 *
 * This folder does the part of TOAST that needs no server:
 *
 *   pglz_encode.c, pglz_decode.c  the pglz format
 *   varlena.c                     one value, with its header, by pglz or lz4
 *   precompress.c                 the long values of a chunk, ahead of the main thread's toaster
 *
 * A compressed varlena has a header of two words; see varatt.h.  The first has its whole size above
 * two flag bits.  The second has the method above the 30 bits of the raw data's length.
 */
#ifndef HAUL_TOAST_VARLENA_H
#define HAUL_TOAST_VARLENA_H

#include "core/toast/pglz.h"

/* The server's ToastCompressionId. */
typedef enum haul_toast_method
{
    HAUL_TOAST_PGLZ,
    HAUL_TOAST_LZ4
} haul_toast_method;

#define HAUL_COMPRESSED_HEADER 8
#define HAUL_RAW_LENGTH_BITS 30

/* The room that haul_toast_compress() needs for that much data. */
size_t haul_toast_compress_room(haul_toast_method method, size_t length);

/*
 * Makes a compressed varlena of padded data, and returns its size.  Returns 0 if the server would
 * keep the data as it is.  Compare toast_compress_datum().
 */
size_t haul_toast_compress(haul_pglz_encoder *encoder, haul_toast_method method, const char *data,
                           size_t length, char *to);

/* Whether a varlena is compressed, and not a TOAST pointer: VARATT_IS_COMPRESSED(). */
haul_inline bool
haul_varlena_is_compressed(const char *varlena)
{
    return (varlena[0] & 3) == 2;
}

/*
 * Makes a stored cell of a padded, compressed varlena, with its data in the arena.  Returns false,
 * and leaves the cell alone, if the arena has no room or the varlena is not sound.
 */
bool haul_toast_decompress(const char *varlena, haul_arena *arena, haul_cell *cell);

#endif
