/*
 * boolean.c: boolean.  Mirrors boolin() with parse_bool_with_len(), boolout(), boolrecv() and
 * boolsend().
 */
#include "core/value/convert.h"
#include "support/digits.h"

/*
 * The server takes any prefix of these that names only one of them, in either case.  The first
 * entry matches no length, and stands for "none".
 */
static const struct
{
    char text[8];
    bool value;
    uint8_t shortest; /* the lengths that a prefix may have */
    uint8_t longest;
} words[] = {{"", false, 1, 0},    {"true", true, 1, 4}, {"false", false, 1, 5},
             {"yes", true, 1, 3},  {"no", false, 1, 2},  {"on", true, 2, 2},
             {"off", false, 2, 3}, {"1", true, 1, 1},    {"0", false, 1, 1}};

/* The entry for each first byte.  "off" has none, and is tried after "on". */
static const uint8_t word_by_initial[256] = {
    ['t'] = 1, ['T'] = 1, ['f'] = 2, ['F'] = 2, ['y'] = 3, ['Y'] = 3,
    ['n'] = 4, ['N'] = 4, ['o'] = 5, ['O'] = 5, ['1'] = 7, ['0'] = 8};

/* Stores the value of that entry of words[], if the cell is an accepted prefix of it. */
haul_inline bool
matches(haul_cell *cell, size_t which)
{
    /*
     * 0x20 makes a capital small.  Only a letter becomes a letter that way, and the digits 0 and 1
     * are first bytes, which have been looked up as they are.
     */
    uint64_t folded = haul_read64(cell->data) | HAUL_EACH_BYTE(0x20);

    if (cell->length < words[which].shortest || cell->length > words[which].longest ||
        ((folded ^ haul_read64(words[which].text)) & haul_low_bytes[cell->length]) != 0)
        return false;
    cell->word = words[which].value;
    return true;
}

/* The quick part: any word but "off", with no spaces around it. */
haul_inline bool
parse_word(const haul_codec *codec, haul_cell *cell, char *room)
{
    return matches(cell, word_by_initial[(uint8_t) cell->data[0]]);
}

/* The careful part: "off", and any word with spaces around it. */
static bool
parse_trimmed(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_cell text = haul_cell_trimmed(cell);
    size_t which = word_by_initial[(uint8_t) text.data[0]];

    if (!matches(&text, which) && !(words[which].text[0] == 'o' && matches(&text, which + 1)))
        return false;
    cell->word = text.word;
    return true;
}

/* Stores the binary form, in which any byte but 0 is true. */
haul_inline bool
receive(const haul_codec *codec, haul_cell *cell, char *room)
{
    if (cell->length != 1)
        return false;
    cell->word = cell->data[0] != 0;
    return true;
}

/* Accepts a HAUL_FORM_WORD cell of 0 or 1. */
haul_inline bool
in_range(const haul_codec *codec, haul_cell *cell, char *room)
{
    return (uint64_t) cell->word <= 1;
}

/* The value of a stored cell, of whose word only the lowest byte means anything. */
haul_inline bool
is_true(const haul_cell *cell)
{
    return (uint8_t) cell->word != 0;
}

haul_inline bool
print_letter(const haul_codec *codec, haul_cell *cell, char *room)
{
    *room = "ft"[is_true(cell)];
    return haul_cell_set(cell, room, room + 1);
}

haul_inline bool
send_byte(const haul_codec *codec, haul_cell *cell, char *room)
{
    *room = (char) is_true(cell);
    return haul_cell_set(cell, room, room + 1);
}

/* Makes a HAUL_FORM_WORD cell of a stored one. */
haul_inline bool
widen(const haul_codec *codec, haul_cell *cell, char *room)
{
    cell->word = is_true(cell);
    return true;
}

HAUL_PARSER(bool_text_in, 0, parse_word, parse_trimmed)
HAUL_PARSER(bool_binary_in, 0, receive, NULL)
HAUL_PARSER(bool_word_in, 0, in_range, NULL)
HAUL_PRINTER(bool_text_out, 1, print_letter, NULL)
HAUL_PRINTER(bool_binary_out, 1, send_byte, NULL)
HAUL_PRINTER(bool_word_out, 0, widen, NULL)

const haul_converters haul_bool_converters = {{bool_text_in, bool_binary_in, bool_word_in},
                                              {bool_text_out, bool_binary_out, bool_word_out}};
