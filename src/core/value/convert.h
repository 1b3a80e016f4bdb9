/*
 * convert.h: what the files of the type families share: the loop over a column, and the table row.
 *
 * A conversion is written for one cell, in one or two parts.  The quick part is inlined into the
 * loop, takes only the usual spellings, and gets a fixed amount of room.  The careful part sees the
 * cells that the quick one refused, and takes what memory it needs from the arena.  Neither may
 * change a cell that it refuses, and neither sets the cell's state.  A few types try a third part
 * first, which takes a group of cells in any state: see group.h.
 */
#ifndef HAUL_CONVERT_H
#define HAUL_CONVERT_H

#include "core/value/types.h"
#include "core/value/value.h"

typedef bool (*haul_quick)(const haul_codec *codec, haul_cell *cell, char *room);
typedef bool (*haul_group)(const haul_codec *codec, haul_cell *cells, char *room);
typedef bool (*haul_careful)(const haul_codec *codec, haul_cell *cell, haul_arena *arena);

/* Has the contract of haul_value_parse() or haul_value_print(). */
typedef size_t (*haul_converter)(const haul_codec *codec, haul_cell *cells, size_t count,
                                 haul_arena *arena);

#define HAUL_GROUP_SIZE 4
#define HAUL_FORM_COUNT 3
#define HAUL_VARLENA_HEADER 4

typedef struct haul_type_info
{
    haul_converter parse[HAUL_FORM_COUNT]; /* by haul_form; NULL converts nothing */
    haul_converter print[HAUL_FORM_COUNT];
    uint8_t width; /* 0 for a varlena; up to 8, the type is passed by value */
    uint8_t alignment;
} haul_type_info;

/* The converters and the storage of a type.  An array, like an unknown type, has none here. */
haul_inline const haul_type_info *
haul_type_info_of(haul_type type)
{
    return haul_type_entry_of(type)->info;
}

/* What a converter of cells in state from returns if it converts none. */
size_t haul_value_left(const haul_cell *cells, size_t count, haul_cell_state from);

/* haul_value_parse() with the converters of a given type. */
haul_inline size_t
haul_parse_with(const haul_type_info *type, const haul_codec *codec, haul_form form,
                haul_cell *cells, size_t count, haul_arena *arena)
{
    return type->parse[form] != NULL ? type->parse[form](codec, cells, count, arena)
                                     : haul_value_left(cells, count, HAUL_CELL_VALUE);
}

/* haul_value_print() with the converters of a given type. */
haul_inline size_t
haul_print_with(const haul_type_info *type, const haul_codec *codec, haul_form form,
                haul_cell *cells, size_t count, haul_arena *arena)
{
    return type->print[form] != NULL ? type->print[form](codec, cells, count, arena)
                                     : haul_value_left(cells, count, HAUL_CELL_STORED);
}

/* Offers each cell in state from to careful.  Returns how many it converted. */
size_t haul_convert_carefully(const haul_codec *codec, haul_cell *cells, size_t count,
                              haul_arena *arena, haul_cell_state from, haul_careful careful);

/* Runs a converter on dense copies of the cells that are in state from.  Returns what it would. */
size_t haul_convert_densely(const haul_codec *codec, haul_cell *cells, size_t count,
                            haul_arena *arena, haul_cell_state from, haul_converter converter);

/* The parts of a conversion.  Any may be NULL. */
typedef struct haul_parts
{
    size_t room; /* per cell; a part may scribble on HAUL_PADDING past what it is given */
    haul_quick quick;
    haul_careful careful;
    haul_group group;
} haul_parts;

/* Whether the next group has a NULL, and so many cells follow that it pays to leave NULLs out. */
haul_inline bool
haul_has_gaps(const haul_cell *cell, const haul_cell *end, haul_cell_state from)
{
    return end - cell >= 32 && ((cell[0].state ^ from) | (cell[1].state ^ from) |
                                (cell[2].state ^ from) | (cell[3].state ^ from)) != 0;
}

/* The body of every haul_converter.  self is that converter, if it has a part for groups. */
haul_inline size_t
haul_convert(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena,
             haul_cell_state from, haul_parts parts, haul_converter self)
{
    /* Stores cannot alias this copy, so what follows from it is worked out once. */
    const haul_codec local = *codec;
    const bool parsing = from == HAUL_CELL_VALUE;
    haul_cell *end = cells + count;
    haul_cell *cell = cells;
    char none;
    char *room = parts.room > 0 ? haul_arena_reserve(arena, parts.room * count) : &none;
    size_t absent = 0;
    size_t refused = 0;

    if (haul_unlikely(room == NULL))
        return haul_value_left(cells, count, from);
    for (haul_cell *stop = end; cell < end;)
    {
        if (parts.group != NULL)
        {
            for (; end - cell >= HAUL_GROUP_SIZE && parts.group(&local, cell, room);
                 cell += HAUL_GROUP_SIZE)
                room += HAUL_GROUP_SIZE * parts.room;
            if (haul_has_gaps(cell, end, from))
                break;
            stop = cell + haul_min((size_t) (end - cell), HAUL_GROUP_SIZE);
        }
        for (; cell < stop; cell++, room += parts.room)
        {
            if (haul_unlikely(cell->state != from))
                absent += cell->state != HAUL_CELL_STORED;
            else if (haul_likely(parts.quick != NULL && parts.quick(&local, cell, room)))
                cell->state = parsing ? HAUL_CELL_STORED : HAUL_CELL_VALUE;
            else
                refused++;
        }
    }
    if (parts.room > 0)
        arena->next = room;
    if (refused > 0 && parts.careful != NULL)
        refused -= haul_convert_carefully(codec, cells, (size_t) (cell - cells), arena, from,
                                          parts.careful);
    if (cell < end)
        refused += haul_convert_densely(codec, cell, (size_t) (end - cell), arena, from, self);
    return parsing ? absent + refused : refused;
}

#define HAUL_CONVERTER(name, from, ...)                                                            \
    size_t name(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena)        \
    {                                                                                              \
        return haul_convert(codec, cells, count, arena, from, (haul_parts){__VA_ARGS__}, name);    \
    }

/* These define a static haul_converter from the fields of a haul_parts. */
#define HAUL_PARSER(name, ...) static HAUL_CONVERTER(name, HAUL_CELL_VALUE, __VA_ARGS__)
#define HAUL_PRINTER(name, ...) static HAUL_CONVERTER(name, HAUL_CELL_STORED, __VA_ARGS__)

/* Points the cell at [start, end), and returns true. */
haul_inline bool
haul_cell_set(haul_cell *cell, const char *start, const char *end)
{
    cell->data = start;
    cell->length = (uint32_t) (end - start);
    return true;
}

/* The same for bytes in room that haul_arena_reserve() has just given, which it keeps. */
haul_inline bool
haul_cell_keep(haul_cell *cell, haul_arena *arena, const char *start, char *end)
{
    arena->next = end;
    return haul_cell_set(cell, start, end);
}

/* Points the cell at a copy of word, since a cell must be padded. */
haul_inline bool
haul_cell_keep_word(haul_cell *cell, haul_arena *arena, const char *word)
{
    size_t length = strlen(word);
    char *room = haul_arena_reserve(arena, length + 1);

    if (room == NULL)
        return false;
    memcpy(room, word, length + 1);
    return haul_cell_keep(cell, arena, room, room + length);
}

haul_inline bool
haul_cell_is(const haul_cell *cell, const char *word)
{
    return cell->length == strlen(word) && memcmp(cell->data, word, strlen(word)) == 0;
}

/* The cell without the spaces around it, which the input functions of most types skip. */
haul_inline haul_cell
haul_cell_trimmed(const haul_cell *cell)
{
    haul_cell trimmed = *cell;

    while (trimmed.length > 0 && trimmed.data[trimmed.length - 1] == ' ')
        trimmed.length--;
    for (; trimmed.length > 0 && trimmed.data[0] == ' '; trimmed.length--)
        trimmed.data++;
    return trimmed;
}

/* The four-byte header, which values inside arrays and jsonb have, for length bytes of data. */
haul_inline uint32_t
haul_varlena_header(uint32_t length)
{
    return (length + HAUL_VARLENA_HEADER) << 2;
}

/* Converters that several types share, from fixed.c.  Those named keep change only the state. */
size_t haul_receive_2(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena);
size_t haul_receive_4(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena);
size_t haul_receive_8(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena);
size_t haul_send_2(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena);
size_t haul_send_4(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena);
size_t haul_send_8(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena);
size_t haul_keep_in(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena);
size_t haul_keep_out(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena);

#endif
