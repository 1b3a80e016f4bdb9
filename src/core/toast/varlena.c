/*
 * varlena.c: compresses and decompresses one value, by either of the server's methods.
 */
#include "core/toast/varlena.h"

#include <lz4.h>

/* A compressed varlena must be more than this much shorter than the raw data. */
#define LEAST_GAIN 2

/* Neither format can expand its input more than this. */
#define MOST_EXPANSION 255

size_t
haul_toast_compress_room(haul_toast_method method, size_t length)
{
    return HAUL_COMPRESSED_HEADER +
           (method == HAUL_TOAST_LZ4 ? (size_t) LZ4_compressBound((int) length) : length);
}

size_t
haul_toast_compress(haul_pglz_encoder *encoder, haul_toast_method method, const char *data,
                    size_t length, char *to)
{
    char *body = to + HAUL_COMPRESSED_HEADER;
    size_t size = method == HAUL_TOAST_LZ4
                      ? (size_t) LZ4_compress_default(data, body, (int) length,
                                                      LZ4_compressBound((int) length))
                      : haul_pglz_encode(encoder, data, length, body);

    haul_assert(length >> HAUL_RAW_LENGTH_BITS == 0);
    if (size == 0 || HAUL_COMPRESSED_HEADER + size + LEAST_GAIN >= length)
        return 0;
    size += HAUL_COMPRESSED_HEADER;
    haul_write32(to, (uint32_t) size << 2 | 2);
    haul_write32(to + 4, (uint32_t) length | (uint32_t) method << HAUL_RAW_LENGTH_BITS);
    return size;
}

bool
haul_toast_decompress(const char *varlena, haul_arena *arena, haul_cell *cell)
{
    const char *body = varlena + HAUL_COMPRESSED_HEADER;
    size_t size = haul_read32(varlena) >> 2;
    uint32_t method = haul_read32(varlena + 4) >> HAUL_RAW_LENGTH_BITS;
    uint32_t length = haul_read32(varlena + 4) & ((1U << HAUL_RAW_LENGTH_BITS) - 1);
    char *room;

    if (size <= HAUL_COMPRESSED_HEADER || method > HAUL_TOAST_LZ4 || length > size * MOST_EXPANSION)
        return false;
    size -= HAUL_COMPRESSED_HEADER;
    room = haul_arena_reserve(arena, length);
    if (room == NULL ||
        !(method == HAUL_TOAST_LZ4
              ? LZ4_decompress_safe(body, room, (int) size, (int) length) == (int) length
              : haul_pglz_decode(body, size, room, length)))
        return false;
    arena->next = room + length;
    *cell = (haul_cell){.data = room, .length = length, .state = HAUL_CELL_STORED};
    return true;
}
