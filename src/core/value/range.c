/*
 * range.c: ranges of numbers, dates and times.
 *
 * Mirrors range_in(), range_recv(), range_out() and range_send(), and make_range() with the
 * built-in canonical functions.  A stored range is its type's OID, the bounds that it has, and a
 * byte of flags.  Both bounds have one type and follow eight bytes, so they need no padding.
 *
 * As for arrays, a read_*() function splits a range, the converter of the bounds' type runs over
 * them, and a write_*() function joins them.
 */
#include "core/value/range.h"

#include "core/value/decimal.h"
#include "support/array_literal.h"
#include "support/ascii.h"
#include "support/calendar.h"

#include <math.h>

/* The flags of utils/rangetypes.h.  Those of the upper bound are the lower one's times two. */
#define EMPTY 0x01
#define INCLUSIVE(bound) (0x02U << (bound))
#define INFINITE(bound) (0x08U << (bound))
#define KNOWN_FLAGS 0x1F

#define OID_SIZE 4

/* The longest numeric that gets a one-byte header.  A longer bound is left to the server. */
#define LONGEST_BOUND 126

enum
{
    LOWER,
    UPPER
};

/* One range, on its way from one form to another. */
typedef struct range
{
    uint32_t oid;
    haul_type bound_type;
    size_t width; /* of a bound; 0 for numeric */
    uint32_t flags;
    haul_cell bounds[2]; /* one that is absent is a NULL */
} range;

haul_inline bool
has_bound(const range *self, int bound)
{
    return (self->flags & (EMPTY | INFINITE(bound))) == 0;
}

/* The bytes that end a bound, or that mean something in one, outside quotes. */
haul_inline haul_signed_bytes
special_bytes(haul_bytes bytes)
{
    return (bytes == ',') | (bytes == ')') | (bytes == ']') | (bytes == '"') | (bytes == '\\');
}

/*
 * Reads a bound that is absent, bare or wholly in quotes, and returns what follows it.  A bound
 * with any other special byte gives NULL, or a position that is not a comma or `end`.
 */
haul_inline const char *
read_bound(range *self, int bound, const char *at, const char *end)
{
    size_t quoted = *at == '"';
    const char *stop = quoted ? haul_find_match(at + 1, end, haul_array_escaped_bytes)
                              : haul_find_match(at, end, special_bytes);

    if (stop == at)
        self->flags |= INFINITE(bound);
    else
        self->bounds[bound] =
            (haul_cell){.data = at + quoted, .length = (uint32_t) (stop - at - quoted)};
    return quoted && *stop != '"' ? NULL : stop + quoted;
}

/* Splits the text form; compare range_parse(). */
haul_inline bool
read_text(range *self, const haul_cell *cell)
{
    const char *at = cell->data;
    const char *end = at + cell->length - (cell->length > 0);

    if (cell->length < 3 || (*at != '[' && *at != '(') || (*end != ']' && *end != ')'))
    {
        self->flags = EMPTY;
        return haul_equals_any_case(cell->data, cell->length, "empty");
    }
    self->flags = (*at == '[' ? INCLUSIVE(LOWER) : 0) | (*end == ']' ? INCLUSIVE(UPPER) : 0);
    at = read_bound(self, LOWER, at + 1, end);
    return at != NULL && *at == ',' && read_bound(self, UPPER, at + 1, end) == end;
}

/* Splits the binary form: the flags, and then each bound after its length. */
haul_inline bool
read_binary(range *self, const haul_cell *cell)
{
    size_t offset = 1;

    self->flags = (uint8_t) cell->data[0] & KNOWN_FLAGS;
    for (int bound = LOWER; bound <= UPPER && offset <= cell->length; bound++)
        if (has_bound(self, bound))
        {
            uint32_t length = (uint32_t) haul_read_big_endian(cell->data + offset, 4);

            self->bounds[bound] = (haul_cell){.data = cell->data + offset + 4, .length = length};
            offset += 4 + (size_t) length;
        }
    return offset == cell->length;
}

/* Splits a stored range, like range_deserialize(), checking every offset. */
haul_inline bool
read_stored(range *self, const haul_cell *cell)
{
    size_t offset = OID_SIZE;

    if (cell->length <= OID_SIZE || haul_read32(cell->data) != self->oid)
        return false;
    self->flags = (uint8_t) cell->data[cell->length - 1];
    for (int bound = LOWER; bound <= UPPER && offset < cell->length; bound++)
    {
        const char *at = cell->data + offset;
        size_t size = self->width > 0 ? self->width : (uint8_t) *at >> 1;

        if (!has_bound(self, bound))
            continue;
        if (self->width == 0 && ((*at & 1) == 0 || size == 0))
            return false;
        self->bounds[bound] = self->width > 0
                                  ? (haul_cell){.word = (int64_t) haul_read64(at)}
                                  : (haul_cell){.data = at + 1, .length = (uint32_t) size - 1};
        self->bounds[bound].state = HAUL_CELL_STORED;
        offset += size;
    }
    return offset + 1 == cell->length;
}

/* The value of a stored integer, date or time. */
haul_inline int64_t
integer_of(const range *self, int bound)
{
    size_t unused = 64 - 8 * self->width;

    return (int64_t) ((uint64_t) self->bounds[bound].word << unused) >> unused;
}

/* The value of a stored float of either width. */
haul_inline double
real_of(const range *self, int bound)
{
    float narrow;

    memcpy(&narrow, &self->bounds[bound].word, sizeof(narrow));
    return self->width == sizeof(narrow) ? narrow : self->bounds[bound].real;
}

/* Sets *order to -1, 0 or 1, as the lower bound is to the upper.  False if unsure. */
haul_inline bool
compare_bounds(const range *self, int *order)
{
    if (!has_bound(self, LOWER) || !has_bound(self, UPPER))
        *order = -1;
    else if (self->bound_type == HAUL_TYPE_NUMERIC)
        *order = haul_compare_numerics(&self->bounds[LOWER], &self->bounds[UPPER]);
    else if (self->bound_type == HAUL_TYPE_FLOAT4 || self->bound_type == HAUL_TYPE_FLOAT8)
    {
        *order = HAUL_THREE_WAY(real_of(self, LOWER), real_of(self, UPPER));
        return !isunordered(real_of(self, LOWER), real_of(self, UPPER));
    }
    else
        *order = HAUL_THREE_WAY(integer_of(self, LOWER), integer_of(self, UPPER));
    return true;
}

/* Gives the flags the values that range_serialize() does.  False if the bounds are out of order. */
haul_inline bool
settle_flags(range *self)
{
    const uint32_t closed = INCLUSIVE(LOWER) | INCLUSIVE(UPPER);
    int order;

    if (!compare_bounds(self, &order) || order > 0)
        return false;
    if ((self->flags & EMPTY) != 0 || (order == 0 && (self->flags & closed) != closed))
        self->flags = EMPTY;
    for (int bound = LOWER; bound <= UPPER; bound++)
        if (!has_bound(self, bound))
            self->flags &= ~INCLUSIVE(bound);
    return true;
}

/*
 * Makes the lower bound inclusive and the upper one exclusive, like int4range_canonical() and
 * daterange_canonical().  Returns false if a bound would overflow.
 */
haul_inline bool
make_canonical(range *self)
{
    bool is_date = self->bound_type == HAUL_TYPE_DATE;
    int64_t largest = is_date ? HAUL_END_OF_DATES - 1 : self->width == 4 ? INT32_MAX : INT64_MAX;

    for (int bound = LOWER; bound <= UPPER; bound++)
    {
        int64_t value = integer_of(self, bound);

        if (!has_bound(self, bound) ||
            ((self->flags & INCLUSIVE(bound)) != 0) == (bound == LOWER) ||
            (is_date && (value == INT32_MIN || value == INT32_MAX)))
            continue;
        if (value == largest)
            return false;
        self->bounds[bound].word = value + 1;
        self->flags ^= INCLUSIVE(bound);
    }
    return settle_flags(self);
}

/* Joins converted bounds into a stored range. */
haul_inline bool
write_stored(const range *self, haul_cell *cell, haul_arena *arena)
{
    char *room = haul_arena_reserve(arena, OID_SIZE + 2 * (1 + LONGEST_BOUND) + 1);
    char *to;

    if (room == NULL)
        return false;
    haul_write32(room, self->oid);
    to = room + OID_SIZE;
    for (int bound = LOWER; bound <= UPPER; bound++)
    {
        const haul_cell *value = &self->bounds[bound];

        if (!has_bound(self, bound))
            continue;
        if (self->width > 0)
        {
            haul_write64(to, (uint64_t) value->word);
            to += self->width;
        }
        else if (value->length <= LONGEST_BOUND)
        {
            *to = (char) ((value->length + 1) << 1 | 1);
            to = haul_copy_padded(to + 1, value->data, value->length);
        }
        else
            return false;
    }
    *to = (char) self->flags;
    return haul_cell_keep(cell, arena, room, to + 1);
}

/* Writes a bound's text.  Of the bytes that need quotes, these types print only the space. */
haul_inline char *
write_bound(char *to, const haul_cell *bound)
{
    size_t quoted;

    if (bound->state == HAUL_CELL_NULL)
        return to;
    quoted = memchr(bound->data, ' ', bound->length) != NULL;
    *to = '"';
    to = haul_copy_padded(to + quoted, bound->data, bound->length);
    *to = '"';
    return to + quoted;
}

/* Writes the text form, like range_deparse(), and returns its end. */
haul_inline char *
write_text(const range *self, char *to)
{
    if ((self->flags & EMPTY) != 0)
        return mempcpy(to, "empty", strlen("empty"));
    *to = (self->flags & INCLUSIVE(LOWER)) != 0 ? '[' : '(';
    to = write_bound(to + 1, &self->bounds[LOWER]);
    *to = ',';
    to = write_bound(to + 1, &self->bounds[UPPER]);
    *to = (self->flags & INCLUSIVE(UPPER)) != 0 ? ']' : ')';
    return to + 1;
}

/* Writes the binary form, and returns its end. */
haul_inline char *
write_binary(const range *self, char *to)
{
    *to++ = (char) self->flags;
    for (const haul_cell *bound = self->bounds; bound <= &self->bounds[UPPER]; bound++)
        if (bound->state != HAUL_CELL_NULL)
            to = haul_copy_padded(haul_write_big_endian(to, bound->length, 4), bound->data,
                                  bound->length);
    return to;
}

/* A range of the codec's type that has no bounds yet. */
haul_inline range
range_for(const haul_codec *codec)
{
    const haul_type_entry *type = haul_type_entry_of(codec->type);
    bool built_in = codec->type != HAUL_TYPE_RANGE;
    haul_type bound_type = built_in ? type->bound_type : codec->bound_type;

    return (range){.oid = built_in ? type->oid : codec->range_oid,
                   .bound_type = bound_type,
                   .width = haul_type_entry_of(bound_type)->width,
                   .bounds = {{.state = HAUL_CELL_NULL}, {.state = HAUL_CELL_NULL}}};
}

/* Converts the bounds that are in state `from`.  Returns whether none is left in that state. */
haul_inline bool
convert_bounds(const haul_codec *codec, range *self, haul_arena *arena, haul_cell_state from)
{
    haul_codec bounds = {.type = self->bound_type, .typmod = -1, .settings = codec->settings};

    (void) haul_convert_with(haul_type_entry_of(self->bound_type)->converters, bounds, codec->form,
                             self->bounds, 2, arena, from);
    return self->bound_type != HAUL_TYPE_OTHER && self->bounds[LOWER].state != from &&
           self->bounds[UPPER].state != from;
}

static bool
parse_range(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    range self = range_for(codec);

    return (codec->form == HAUL_FORM_TEXT ? read_text(&self, cell) : read_binary(&self, cell)) &&
           convert_bounds(codec, &self, arena, HAUL_CELL_VALUE) && settle_flags(&self) &&
           (!haul_type_is(codec->type, HAUL_CATEGORY_DISCRETE_RANGE) || make_canonical(&self)) &&
           write_stored(&self, cell, arena);
}

static bool
print_range(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    range self = range_for(codec);
    char *room;

    if (!read_stored(&self, cell) || !convert_bounds(codec, &self, arena, HAUL_CELL_STORED))
        return false;

    /* Beside the bounds, either form has nine bytes at most. */
    room = haul_arena_reserve(arena,
                              9 + (size_t) self.bounds[LOWER].length + self.bounds[UPPER].length);
    return room != NULL &&
           haul_cell_keep(cell, arena, room,
                          codec->form == HAUL_FORM_TEXT ? write_text(&self, room)
                                                        : write_binary(&self, room));
}

HAUL_PARSER(ranges_in, 0, NULL, parse_range)
HAUL_PRINTER(ranges_out, 0, NULL, print_range)

const haul_converters haul_range_converters = {{ranges_in, ranges_in, NULL},
                                               {ranges_out, ranges_out, NULL}};
