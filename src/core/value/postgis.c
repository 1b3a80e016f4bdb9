/*
 * postgis.c: the points of the extension PostGIS, as geometry and as geography.
 *
 * Mirrors LWGEOM_in(), geography_in() and their receive, output and send functions, with
 * postgis_valid_typmod().  The binary form is extended well-known binary (EWKB), and the text is
 * that in hexadecimal, or for input also SRID=4326;POINT(1 2).
 *
 *     stored   SRID (3 bytes, big-endian)   flags   kind (4)   number of points (4)   coordinates
 *     EWKB     1 if little-endian   kind and flags (4)   SRID (4), if flagged   coordinates
 *
 * Every other shape is left to the server, which stores most of them with a bounding box.  So is an
 * empty point, and whatever could raise a notice or make PostGIS read spatial_ref_sys: an SRID out
 * of range, and for geography any SRID but 4326 and any place that is not on the globe.
 */
#include "core/value/from_chars.h"
#include "core/value/convert.h"
#include "support/digits.h"
#include "support/search.h"

#include <math.h>

#define POINT_KIND 1
#define LARGEST_SRID 998999 /* SRID_USER_MAXIMUM */
#define GEOGRAPHY_SRID 4326 /* SRID_DEFAULT */

/* The flags of a stored value. */
#define HAS_Z 0x01U
#define HAS_M 0x02U
#define GEODETIC 0x08U
#define SECOND_LAYOUT 0x40U /* since PostGIS 3.0 */

/* The flags in the kind of EWKB. */
#define EWKB_Z 0x80000000U
#define EWKB_M 0x40000000U
#define EWKB_SRID 0x20000000U

#define STORED_HEADER 12
#define MOST_COORDINATES 4
#define STORED_ROOM (STORED_HEADER + MOST_COORDINATES * sizeof(double))
#define SHORTEST_EWKB (5 + 2 * sizeof(double))
#define LONGEST_EWKB (9 + MOST_COORDINATES * sizeof(double))

/* The bytes of the coordinates of a point with these flags. */
haul_inline size_t
coordinate_bytes(uint32_t flags)
{
    return sizeof(double) * (2 + ((flags & HAS_Z) != 0) + ((flags & HAS_M) != 0));
}

/* The flags that every point of the codec's type has. */
haul_inline uint32_t
fixed_flags(const haul_codec *codec)
{
    return SECOND_LAYOUT | (codec->type == HAUL_TYPE_GEOGRAPHY ? GEODETIC : 0);
}

/*
 * Whether the typmod allows the point, which takes the column's SRID if it has none.  From the low
 * end, a typmod has a bit each for M and Z, six for the kind, and 21 for a signed SRID.
 */
haul_inline bool
apply_typmod(int32_t typmod, uint32_t flags, uint32_t *srid)
{
    uint32_t wanted = (uint32_t) typmod >> 8;

    if (typmod < 0)
        return true;
    if (*srid == 0)
        *srid = wanted;
    return (typmod >> 2 & 0x3F) <= POINT_KIND && (wanted == 0 || wanted == *srid) &&
           ((typmod & 2) != 0) == ((flags & HAS_Z) != 0) &&
           ((typmod & 1) != 0) == ((flags & HAS_M) != 0);
}

/* Completes a stored point whose coordinates are in room, if the column takes it as it is. */
haul_inline bool
store_point(const haul_codec *codec, haul_cell *cell, char *room, uint32_t flags, uint32_t srid)
{
    double place[2];

    memcpy(place, room + STORED_HEADER, sizeof(place));
    if (codec->type == HAUL_TYPE_GEOGRAPHY)
    {
        srid = srid == 0 ? GEOGRAPHY_SRID : srid;
        if (srid != GEOGRAPHY_SRID || fabs(place[0]) > 180 || fabs(place[1]) > 90)
            return false;
    }
    if (isunordered(place[0], place[1]) || !apply_typmod(codec->typmod, flags, &srid) ||
        srid > LARGEST_SRID)
        return false;
    haul_write_big_endian(room, srid << 8 | flags | fixed_flags(codec), 4);
    haul_write32(room + 4, POINT_KIND);
    haul_write32(room + 8, 1);
    return haul_cell_set(cell, room, room + STORED_HEADER + coordinate_bytes(flags));
}

/* Stores EWKB of either byte order, which must be padded; compare lwgeom_from_wkb(). */
haul_inline bool
store_ewkb(const haul_codec *codec, haul_cell *cell, char *room, const char *ewkb, size_t length)
{
    bool swaps = ewkb[0] == 0;
    uint32_t kind = swaps ? (uint32_t) haul_read_big_endian(ewkb + 1, 4) : haul_read32(ewkb + 1);
    uint32_t srid = swaps ? (uint32_t) haul_read_big_endian(ewkb + 5, 4) : haul_read32(ewkb + 5);
    uint32_t flags = (kind & EWKB_Z ? HAS_Z : 0) | (kind & EWKB_M ? HAS_M : 0);
    size_t header = kind & EWKB_SRID ? 9 : 5;

    if ((uint8_t) ewkb[0] > 1 || (kind & ~(EWKB_Z | EWKB_M | EWKB_SRID)) != POINT_KIND ||
        length != header + coordinate_bytes(flags))
        return false;
    for (size_t at = 0; header + at < length; at += sizeof(double))
    {
        uint64_t bits = haul_read64(ewkb + header + at);

        haul_write64(room + STORED_HEADER + at, swaps ? __builtin_bswap64(bits) : bits);
    }
    return store_point(codec, cell, room, flags, kind & EWKB_SRID ? srid : 0);
}

haul_inline bool
receive_point(const haul_codec *codec, haul_cell *cell, char *room)
{
    return store_ewkb(codec, cell, room, cell->data, cell->length);
}

/* The quick part: EWKB in hexadecimal.  The last block of 32 digits overlaps the one before it. */
haul_inline bool
parse_hex(const haul_codec *codec, haul_cell *cell, char *room)
{
    char ewkb[LONGEST_EWKB];
    size_t length = cell->length / 2;
    bool valid = true;

    if (cell->length % 2 != 0 || length < SHORTEST_EWKB || length > LONGEST_EWKB)
        return false;
    for (size_t done = 0; done < length; done += 16)
    {
        size_t at = haul_min(done, length - 16);

        valid &= haul_decode_hex(haul_read_vector(cell->data + 2 * at),
                                 haul_read_vector(cell->data + 2 * at + 16), ewkb + at);
    }
    return valid && store_ewkb(codec, cell, room, ewkb, length);
}

/* Moves *at past a word, if the text has that word there. */
haul_inline bool
skip_word(const char **at, const char *end, const char *word)
{
    bool found = (size_t) (end - *at) >= strlen(word) && memcmp(*at, word, strlen(word)) == 0;

    *at += found ? strlen(word) : 0;
    return found;
}

/* The bytes that end a coordinate. */
haul_inline haul_signed_bytes
coordinate_ends(haul_bytes bytes)
{
    return (bytes == ' ') | (bytes == ')');
}

/*
 * Reads a finite coordinate into `to`, and moves *at past it.  PostGIS's lexer takes no exponent
 * straight after a point, so a point must be followed by a digit here.
 */
static bool
take_coordinate(const char **at, const char *end, char *to)
{
    const char *start = *at;
    const char *stop = haul_find_match(start, end, coordinate_ends);
    const char *point = memchr(start, '.', (size_t) (stop - start));
    double value;

    *at = stop;
    if ((point != NULL && (point + 1 == stop || !haul_is_digit(point[1]))) ||
        !haul_double_from_chars(start, (size_t) (stop - start), &value) || !isfinite(value))
        return false;
    memcpy(to, &value, sizeof(value));
    return true;
}

/* The careful part: the well-known text of a point with two coordinates, perhaps after an SRID. */
static bool
parse_well_known_text(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    const char *at = cell->data;
    const char *end = at + cell->length;
    uint64_t srid = 0;
    char *room;

    if (skip_word(&at, end, "SRID=") &&
        !(haul_take_digits(&at, end, 6, &srid) && skip_word(&at, end, ";")))
        return false;
    if (!(skip_word(&at, end, "POINT(") || skip_word(&at, end, "POINT (")) ||
        (room = haul_arena_reserve(arena, STORED_ROOM)) == NULL ||
        !take_coordinate(&at, end, room + STORED_HEADER) || !skip_word(&at, end, " ") ||
        !take_coordinate(&at, end, room + STORED_HEADER + sizeof(double)) ||
        !skip_word(&at, end, ")") || at != end ||
        !store_point(codec, cell, room, /* flags = */ 0, (uint32_t) srid))
        return false;
    arena->next = room + cell->length;
    return true;
}

/* Writes a stored point as little-endian EWKB, and returns its end; NULL for any other value. */
haul_inline char *
write_ewkb(const haul_codec *codec, const haul_cell *cell, char *to)
{
    uint32_t head = (uint32_t) haul_read_big_endian(cell->data, 4);
    uint32_t flags = head & 0xFF;
    uint32_t srid = head >> 8;

    if ((flags & ~(HAS_Z | HAS_M)) != fixed_flags(codec) || srid > LARGEST_SRID ||
        cell->length != STORED_HEADER + coordinate_bytes(flags) ||
        haul_read32(cell->data + 4) != POINT_KIND || haul_read32(cell->data + 8) != 1)
        return NULL;
    *to = 1;
    haul_write32(to + 1, POINT_KIND | (flags & HAS_Z ? EWKB_Z : 0) | (flags & HAS_M ? EWKB_M : 0) |
                             (srid != 0 ? EWKB_SRID : 0));
    haul_write32(to + 5, srid);
    return haul_copy_padded(to + (srid != 0 ? 9 : 5), cell->data + STORED_HEADER,
                            coordinate_bytes(flags));
}

haul_inline bool
send_point(const haul_codec *codec, haul_cell *cell, char *room)
{
    char *end = write_ewkb(codec, cell, room);

    return end != NULL && haul_cell_set(cell, room, end);
}

/* Prints EWKB in hexadecimal, with capital letters. */
haul_inline bool
print_point(const haul_codec *codec, haul_cell *cell, char *room)
{
    char ewkb[3 * 16] = {0};
    char *end = write_ewkb(codec, cell, ewkb);

    if (end == NULL)
        return false;
    for (size_t at = 0; ewkb + at < end; at += 16)
    {
        haul_bytes text[2];

        /* Only letters have bit 0x40, and without bit 0x20 they are capitals. */
        haul_encode_hex(haul_read_vector(ewkb + at), text);
        haul_write_vector(room + 2 * at, text[0] ^ (text[0] & 0x40) >> 1);
        haul_write_vector(room + 2 * at + 16, text[1] ^ (text[1] & 0x40) >> 1);
    }
    return haul_cell_set(cell, room, room + 2 * (end - ewkb));
}

HAUL_PARSER(point_text_in, STORED_ROOM, parse_hex, parse_well_known_text)
HAUL_PARSER(point_binary_in, STORED_ROOM, receive_point, NULL)
HAUL_PRINTER(point_text_out, 2 * LONGEST_EWKB, print_point, NULL)
HAUL_PRINTER(point_binary_out, LONGEST_EWKB, send_point, NULL)

const haul_converters haul_postgis_converters = {{point_text_in, point_binary_in, NULL},
                                                 {point_text_out, point_binary_out, NULL}};
