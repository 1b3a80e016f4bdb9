/*
 * macaddr.c: macaddr, whose stored and binary forms are its six bytes.
 *
 * Mirrors macaddr_in() and macaddr_out().  A byte that is written with one digit is left alone.
 */
#include "core/value/convert.h"
#include "support/vector.h"

#define ADDRESS_SIZE 6
#define TEXT_LENGTH 17

/* The bytes between two separators, by the text's length and first separator; 0 if unknown. */
haul_inline size_t
group_size(const haul_cell *cell)
{
    const char *text = cell->data;

    switch (cell->length)
    {
        case TEXT_LENGTH:
            return text[2] == ':' || text[2] == '-' ? 1 : 0;
        case 14:
            return text[4] == '.' || text[4] == '-' ? 2 : 0;
        case 13:
            return text[6] == ':' || text[6] == '-' ? 3 : 0;
        default:
            return cell->length == 2 * ADDRESS_SIZE ? ADDRESS_SIZE : 0;
    }
}

haul_inline bool
parse_macaddr(const haul_codec *codec, haul_cell *cell, char *room)
{
    size_t group = group_size(cell);
    const char *at = cell->data;
    char digits[16] = "0000000000000000";
    haul_signed_bytes valid = ~(haul_signed_bytes){0};
    haul_pairs bytes;

    if (group == 0)
        return false;
    for (size_t i = 0, left = group; i < ADDRESS_SIZE; i++, left--, at += 2)
    {
        if (left == 0 && *at++ != cell->data[2 * group])
            return false;
        left = left == 0 ? group : left;
        memcpy(digits + 2 * i, at, 2);
    }
    bytes = haul_hex_pairs(haul_read_vector(digits), &valid);
    haul_write_vector(room, haul_narrow(bytes, bytes));
    return haul_top_bits(valid) == 0xFFFF && haul_cell_set(cell, room, room + ADDRESS_SIZE);
}

haul_inline bool
receive_macaddr(const haul_codec *codec, haul_cell *cell, char *room)
{
    return cell->length == ADDRESS_SIZE;
}

haul_inline bool
print_macaddr(const haul_codec *codec, haul_cell *cell, char *room)
{
    haul_bytes text[2];

    haul_encode_hex(haul_read_vector(cell->data), text);
    for (size_t i = 0; i < ADDRESS_SIZE; i++)
    {
        haul_write16(room + 3 * i, ((haul_pairs) text[0])[i]);
        room[3 * i + 2] = ':';
    }
    return haul_cell_set(cell, room, room + TEXT_LENGTH);
}

HAUL_PARSER(macaddr_text_in, ADDRESS_SIZE, parse_macaddr, NULL)
HAUL_PARSER(macaddr_binary_in, 0, receive_macaddr, NULL)
HAUL_PRINTER(macaddr_text_out, TEXT_LENGTH, print_macaddr, NULL)

const haul_converters haul_macaddr_converters = {{macaddr_text_in, macaddr_binary_in, NULL},
                                                 {macaddr_text_out, haul_print_as_is, NULL}};
