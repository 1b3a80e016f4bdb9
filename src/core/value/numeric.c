/*
 * numeric.c: numeric.  numeric.h has the quick conversions, and decimal.c the general ones.
 */
#include "core/value/numeric.h"

#define BINARY_HEADER 8

static const struct
{
    const char *word;
    uint32_t sign;

    /* The send function reads a scale out of any header, even one of these. */
    uint32_t sent_scale;
} specials[] = {{"NaN", HAUL_NUMERIC_NAN, 0},
                {"Infinity", HAUL_NUMERIC_INFINITY, 32},
                {"-Infinity", HAUL_NUMERIC_MINUS_INFINITY, 32}};

static bool
keep_packed(const haul_codec *codec, haul_cell *cell, haul_arena *arena, haul_decimal *value)
{
    char *room = haul_arena_reserve(arena, haul_decimal_size(value));
    char *end = room != NULL ? haul_decimal_pack(value, codec->typmod, room) : NULL;

    return end != NULL && haul_cell_keep(cell, arena, room, end);
}

haul_inline bool
parse_small(const haul_codec *codec, haul_cell *cell, char *room)
{
    char *end = haul_parse_small_numeric(cell->data, cell->length, codec->typmod, room);

    return end != NULL && haul_cell_set(cell, room, end);
}

static bool
parse_any(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_cell text = haul_cell_trimmed(cell);
    haul_decimal value;

    if (haul_decimal_read(&value, text.data, text.length))
        return keep_packed(codec, cell, arena, &value);
    for (size_t i = 0; i < haul_lengthof(specials); i++)
    {
        if (!haul_cell_is(&text, specials[i].word))
            continue;
        value.sign = specials[i].sign;
        value.count = value.scale = 0;
        return keep_packed(codec, cell, arena, &value);
    }
    return false;
}

/* The receive function would cut off digits beyond the scale; no sender makes any. */
static bool
hides_digits(const haul_decimal *value)
{
    int32_t hidden = 4 * (value->count - 1 - value->weight) - value->scale;

    for (int32_t i = value->count - 1; i >= 0 && hidden > 0; i--, hidden -= 4)
        if (value->groups[i] % (uint32_t) haul_powers_of_ten[hidden < 4 ? hidden : 4] != 0)
            return true;
    return false;
}

static bool
receive(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_decimal value;

    value.count = (uint16_t) haul_load_network(cell->data, 2);
    value.weight = (int32_t) haul_load_network(cell->data + 2, 2);
    value.sign = (uint16_t) haul_load_network(cell->data + 4, 2);
    value.scale = (uint16_t) haul_load_network(cell->data + 6, 2);
    if (cell->length != BINARY_HEADER + 2 * (size_t) value.count ||
        value.count > HAUL_DECIMAL_GROUPS || value.scale > HAUL_NUMERIC_MAX_SCALE)
        return false;
    if (value.sign != HAUL_NUMERIC_POSITIVE && value.sign != HAUL_NUMERIC_NEGATIVE &&
        value.sign != HAUL_NUMERIC_NAN && value.sign != HAUL_NUMERIC_INFINITY &&
        value.sign != HAUL_NUMERIC_MINUS_INFINITY)
        return false;
    for (size_t i = 0; i < (size_t) value.count; i++)
    {
        value.groups[i] = (uint16_t) haul_load_network(cell->data + BINARY_HEADER + 2 * i, 2);
        if (value.groups[i] > 9999)
            return false;
    }
    return !hides_digits(&value) && keep_packed(codec, cell, arena, &value);
}

static bool
scale_word(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    uint64_t magnitude = cell->word < 0 ? 0 - (uint64_t) cell->word : (uint64_t) cell->word;
    uint32_t in_last = (cell->length + 3) % 4 + 1;
    haul_decimal value;

    if (cell->length > HAUL_NUMERIC_MAX_SCALE)
        return false;
    value.sign = cell->word < 0 ? HAUL_NUMERIC_NEGATIVE : HAUL_NUMERIC_POSITIVE;
    value.scale = (int32_t) cell->length;
    value.count = 6;
    value.weight = 5 - (value.scale + 3) / 4;
    value.groups[5] =
        (uint16_t) (magnitude % haul_powers_of_ten[in_last] * haul_powers_of_ten[4 - in_last]);
    magnitude /= haul_powers_of_ten[in_last];
    for (int i = 4; i >= 0; i--, magnitude /= 10000)
        value.groups[i] = (uint16_t) (magnitude % 10000);
    return keep_packed(codec, cell, arena, &value);
}

haul_inline bool
print_small(const haul_codec *codec, haul_cell *cell, char *room)
{
    return haul_print_small_numeric(cell, room);
}

static bool
print_any(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_decimal value;
    char *room;

    if (!haul_decimal_unpack(&value, cell->data, cell->length))
        return false;
    for (size_t i = 0; i < haul_lengthof(specials); i++)
        if (value.sign == specials[i].sign)
            return haul_cell_keep_word(cell, arena, specials[i].word);
    room = haul_arena_reserve(arena, haul_decimal_text_size(&value));
    return room != NULL && haul_cell_keep(cell, arena, room, haul_decimal_write(&value, room));
}

static bool
send_any(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    char *room = haul_arena_reserve(arena, BINARY_HEADER + (size_t) cell->length);
    char *to = room;
    haul_decimal value;

    if (room == NULL || !haul_decimal_unpack(&value, cell->data, cell->length))
        return false;
    for (size_t i = 0; i < haul_lengthof(specials); i++)
        if (value.sign == specials[i].sign)
            value.scale = (int32_t) specials[i].sent_scale;
    to = haul_store_network(to, value.count, 2);
    to = haul_store_network(to, value.weight, 2);
    to = haul_store_network(to, value.sign, 2);
    to = haul_store_network(to, value.scale, 2);
    for (int32_t i = 0; i < value.count; i++)
        to = haul_store_network(to, value.groups[i], 2);
    return haul_cell_keep(cell, arena, room, to);
}

HAUL_PARSER(text_in, HAUL_SMALL_NUMERIC_SIZE, parse_small, parse_any)
HAUL_PARSER(binary_in, 0, NULL, receive)
HAUL_PARSER(word_in, 0, NULL, scale_word)
HAUL_PRINTER(text_out, HAUL_SMALL_NUMERIC_TEXT_SIZE, print_small, print_any)
HAUL_PRINTER(binary_out, 0, NULL, send_any)

const haul_type_info haul_numeric_info = {
    {text_in, binary_in, word_in}, {text_out, binary_out, NULL}, 0, 4};
