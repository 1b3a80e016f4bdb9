/*
 * oid.c: oid, an unsigned number of 32 bits.
 *
 * Mirrors oidin() and oidout().  A sign or a leading zero is left alone: from PostgreSQL 16 on, the
 * server reads 010 as octal.
 */
#include "core/value/convert.h"
#include "support/digits.h"

#define MOST_DIGITS 10
#define TEXT_ROOM 17 /* for haul_put_before() */

haul_inline bool
parse_oid(const haul_codec *codec, haul_cell *cell, char *room)
{
    size_t head = cell->length > 8 ? cell->length - 8 : 0;
    uint64_t low = haul_read_last_digits(cell->data + head, cell->length - head);
    uint64_t high;
    uint64_t value;

    if (cell->length - 1 >= MOST_DIGITS || (cell->data[0] == '0' && cell->length > 1))
        return false;
    high = haul_read_digits(cell->data) * haul_to_last_bytes[head];
    value = haul_digits_value(high) * 100000000 + haul_digits_value(low);
    if ((haul_non_digits(high) | haul_non_digits(low)) != 0 || value > UINT32_MAX)
        return false;
    cell->word = (int64_t) value;
    return true;
}

haul_inline bool
print_oid(const haul_codec *codec, haul_cell *cell, char *room)
{
    char *end = room + TEXT_ROOM;

    return haul_cell_set(cell, haul_put_before(end, (uint32_t) cell->word, /* negative = */ 0),
                         end);
}

HAUL_PARSER(oid_text_in, 0, parse_oid, NULL)
HAUL_PRINTER(oid_text_out, TEXT_ROOM, print_oid, NULL)

const haul_converters haul_oid_converters = {{oid_text_in, haul_receive_4, NULL},
                                             {oid_text_out, haul_send_4, NULL}};
