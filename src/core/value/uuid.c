/*
 * uuid.c: uuid, with its four usual hyphens or with none, and perhaps in braces.
 *
 * Mirrors string_to_uuid(), uuid_out() and uuid_recv().  Hyphens in other places are left alone.
 */
#include "core/value/convert.h"
#include "support/vector.h"

#define UUID_SIZE 16
#define TEXT_LENGTH 36

/* Joins four bytes from each of two places into one word. */
haul_inline uint64_t
two_quads(const char *first, const char *second)
{
    return haul_read32(first) | (uint64_t) haul_read32(second) << 32;
}

/* Decodes the 8-4-4-4-12 digits at text, by gathering them into two vectors without the hyphens. */
haul_inline bool
decode_hyphenated(const char *text, char *to)
{
    haul_words first = {haul_read64(text), two_quads(text + 9, text + 14)};
    haul_words second = {two_quads(text + 19, text + 24), haul_read64(text + 28)};

    /* The hyphens are bytes 8, 13, 18 and 23, which are bits 0, 5, 10 and 15 of this mask. */
    return (haul_top_bits(haul_read_vector(text + 8) == '-') & 0x8421) == 0x8421 &&
           haul_decode_hex((haul_bytes) first, (haul_bytes) second, to);
}

/* The quick part: 8-4-4-4-12 digits. */
haul_inline bool
parse_usual(const haul_codec *codec, haul_cell *cell, char *room)
{
    return cell->length == TEXT_LENGTH && decode_hyphenated(cell->data, room) &&
           haul_cell_set(cell, room, room + UUID_SIZE);
}

/* The careful part: 32 digits alone, or the usual text in braces. */
static bool
parse_unusual(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    const char *text = cell->data;
    char *room = haul_arena_reserve(arena, UUID_SIZE);
    bool decoded = false;

    if (room != NULL && cell->length == 2 * UUID_SIZE)
        decoded = haul_decode_hex(haul_read_vector(text), haul_read_vector(text + 16), room);
    else if (room != NULL && cell->length == TEXT_LENGTH + 2)
        decoded =
            text[0] == '{' && text[TEXT_LENGTH + 1] == '}' && decode_hyphenated(text + 1, room);
    return decoded && haul_cell_keep(cell, arena, room, room + UUID_SIZE);
}

/* Accepts the binary form, which is the stored one. */
haul_inline bool
receive(const haul_codec *codec, haul_cell *cell, char *room)
{
    return cell->length == UUID_SIZE;
}

/*
 * Prints 8-4-4-4-12 digits.  The two vectors are stored so that the first 8 and the last 12 digits
 * are in place, and the 16 bytes between those are then written over.
 */
haul_inline bool
print_usual(const haul_codec *codec, haul_cell *cell, char *room)
{
    haul_bytes text[2];
    uint64_t second;
    uint64_t third;

    haul_encode_hex(haul_read_vector(cell->data), text);
    second = ((haul_words) text[0])[1];
    third = ((haul_words) text[1])[0];
    haul_write_vector(room, text[0]);
    haul_write_vector(room + 20, text[1]);
    haul_write64(room + 8, '-' | (second & UINT32_MAX) << 8 | (uint64_t) '-' << 40);
    haul_write32(room + 14, (uint32_t) (second >> 32));
    room[18] = '-';
    haul_write32(room + 19, (uint32_t) third);
    room[23] = '-';
    return haul_cell_set(cell, room, room + TEXT_LENGTH);
}

HAUL_PARSER(uuid_text_in, UUID_SIZE, parse_usual, parse_unusual)
HAUL_PARSER(uuid_binary_in, 0, receive, NULL)
HAUL_PRINTER(uuid_text_out, TEXT_LENGTH, print_usual, NULL)

const haul_converters haul_uuid_converters = {{uuid_text_in, uuid_binary_in, NULL},
                                              {uuid_text_out, haul_print_as_is, NULL}};
