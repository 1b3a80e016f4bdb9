/*
 * boolean.c: boolean.
 */
#include "core/value/convert.h"
#include "support/digits.h"

/* The server takes any prefix of these that names only one of them, in either case. */
static const struct
{
    char word[8];
    bool value;
    uint8_t shortest;
    uint8_t longest;
} spellings[] = {{"", false, 1, 0},    {"true", true, 1, 4}, {"false", false, 1, 5},
                 {"yes", true, 1, 3},  {"no", false, 1, 2},  {"on", true, 2, 2},
                 {"off", false, 2, 3}, {"1", true, 1, 1},    {"0", false, 1, 1}};

/* By first byte; "off" shares its own with "on". */
static const uint8_t spelling_of[256] = {
    ['t'] = 1, ['T'] = 1, ['f'] = 2, ['F'] = 2, ['y'] = 3, ['Y'] = 3,
    ['n'] = 4, ['N'] = 4, ['o'] = 5, ['O'] = 5, ['1'] = 7, ['0'] = 8};

haul_inline bool
matches(haul_cell *cell, size_t spelling)
{
    /* Only a letter folds to a letter, and the first byte has been looked up as it is. */
    uint64_t folded = haul_load64(cell->data) | HAUL_EACH_BYTE(0x20);

    if (cell->length < spellings[spelling].shortest || cell->length > spellings[spelling].longest ||
        ((folded ^ haul_load64(spellings[spelling].word)) & haul_low_bytes[cell->length]) != 0)
        return false;
    cell->word = spellings[spelling].value;
    return true;
}

haul_inline bool
parse_word(const haul_codec *codec, haul_cell *cell, char *room)
{
    return matches(cell, spelling_of[(uint8_t) cell->data[0]]);
}

static bool
parse_trimmed(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_cell text = haul_cell_trimmed(cell);
    size_t spelling = spelling_of[(uint8_t) text.data[0]];

    if (!matches(&text, spelling) &&
        !(spellings[spelling].word[0] == 'o' && matches(&text, spelling + 1)))
        return false;
    cell->word = text.word;
    return true;
}

haul_inline bool
receive(const haul_codec *codec, haul_cell *cell, char *room)
{
    if (cell->length != 1)
        return false;
    cell->word = cell->data[0] != 0;
    return true;
}

haul_inline bool
in_range(const haul_codec *codec, haul_cell *cell, char *room)
{
    return (uint64_t) cell->word <= 1;
}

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

const haul_type_info haul_bool_info = {{bool_text_in, bool_binary_in, bool_word_in},
                                       {bool_text_out, bool_binary_out, bool_word_out},
                                       1,
                                       1};
