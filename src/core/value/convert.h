/*
 * convert.h: what the converters of all types share: the loop over a column, and helpers for cells.
 *
 * A type's file writes each conversion for a single cell, in up to three parts, and HAUL_PARSER()
 * or HAUL_PRINTER() makes a converter for a whole column of them.  The parts are tried in this
 * order:
 *
 *     group     four cells at once, in any state, and all or none of them; see simd/group.h
 *     quick     one cell of the usual kind; inlined into the loop, with a fixed amount of room
 *     careful   a cell that the quick part refused; takes what memory it needs from the arena
 *
 * A part returns whether it converted, and may not change a cell that it refuses.  A group part
 * sets the states of its cells; for the other two, the loop does.
 *
 * A type's file ends with lines of this form, in which an absent part is NULL, or left off the end:
 *
 *     HAUL_PARSER(name, room, quick, careful, group)
 *
 * `room` is the number of bytes that the loop reserves for each cell's result.  The quick and
 * group parts get the address of those bytes.  It is 0 if they need none.
 */
#ifndef HAUL_CONVERT_H
#define HAUL_CONVERT_H

#include "core/value/types.h"
#include "core/value/value.h"

typedef bool (*haul_quick)(const haul_codec *codec, haul_cell *cell, char *room);
typedef bool (*haul_group)(const haul_codec *codec, haul_cell *cells, char *room);
typedef bool (*haul_careful)(const haul_codec *codec, haul_cell *cell, haul_arena *arena);

/* Converts one column.  Has the contract of haul_value_parse() or of haul_value_print(). */
typedef size_t haul_converter(const haul_codec *codec, haul_cell *cells, size_t count,
                              haul_arena *arena);

#define HAUL_GROUP_SIZE 4     /* the cells in a group */
#define HAUL_FORM_COUNT 3     /* the members of haul_form */
#define HAUL_VARLENA_HEADER 4 /* VARHDRSZ, which the server also adds to some typmods */

/* The converters of a type.  Each type's file defines one of these, for types.c. */
typedef struct haul_converters
{
    haul_converter *parse[HAUL_FORM_COUNT]; /* by haul_form; NULL converts nothing */
    haul_converter *print[HAUL_FORM_COUNT];
} haul_converters;

/* What a converter of cells in state `from` returns if it converts none. */
size_t haul_count_unconverted(const haul_cell *cells, size_t count, haul_cell_state from);

/*
 * haul_value_parse() or haul_value_print(), as `from` says, with the converters of a given type.
 * The converter gets a copy of the codec that has the form, so one converter can serve two forms.
 */
haul_inline size_t
haul_convert_with(const haul_converters *type, haul_codec codec, haul_form form, haul_cell *cells,
                  size_t count, haul_arena *arena, haul_cell_state from)
{
    haul_converter *converter = from == HAUL_CELL_VALUE ? type->parse[form] : type->print[form];

    codec.form = form;
    return converter != NULL ? converter(&codec, cells, count, arena)
                             : haul_count_unconverted(cells, count, from);
}

/* Offers each cell in state `from` to the careful part.  Returns how many that converted. */
size_t haul_convert_carefully(const haul_codec *codec, haul_cell *cells, size_t count,
                              haul_arena *arena, haul_cell_state from, haul_careful careful);

/*
 * Runs a converter on copies of just the cells in state `from`, so that no NULL breaks up a group,
 * and copies the results back.  Returns what the converter would have for all the cells.
 */
size_t haul_convert_densely(const haul_codec *codec, haul_cell *cells, size_t count,
                            haul_arena *arena, haul_cell_state from, haul_converter *converter);

/* The parts of a conversion.  Any may be NULL. */
typedef struct haul_parts
{
    size_t room; /* per cell; a part may scribble on HAUL_PADDING past what it is given */
    haul_quick quick;
    haul_careful careful;
    haul_group group;
} haul_parts;

/*
 * Whether to convert the remaining cells with haul_convert_densely().  That is so if the next group
 * has a cell that is not in state `from`, usually a NULL, and enough cells follow to repay the
 * copying.
 */
haul_inline bool
haul_should_compact(const haul_cell *cell, const haul_cell *end, haul_cell_state from)
{
    return end - cell >= 32 && ((cell[0].state ^ from) | (cell[1].state ^ from) |
                                (cell[2].state ^ from) | (cell[3].state ^ from)) != 0;
}

/*
 * The body of every converter: turns cells in state `from` into the other of HAUL_CELL_VALUE and
 * HAUL_CELL_STORED.  `parts` is a constant, so inlining leaves a loop with no indirect call.  self
 * is the converter itself, and is needed only if it has a part for groups.
 */
haul_inline size_t
haul_convert(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena,
             haul_cell_state from, haul_parts parts, haul_converter *self)
{
    /* Stores cannot alias this copy, so what follows from it is worked out once. */
    const haul_codec local = *codec;
    const bool parsing = from == HAUL_CELL_VALUE;
    haul_cell *end = cells + count;
    haul_cell *cell = cells;
    char none;
    char *room = parts.room > 0 ? haul_arena_reserve(arena, parts.room * count) : &none;
    size_t nulls = 0;
    size_t refused = 0;

    if (haul_unlikely(room == NULL))
        return haul_count_unconverted(cells, count, from);
    for (haul_cell *stop = end; cell < end;)
    {
        /* Takes groups until one is refused, and then that group's cells one by one. */
        if (parts.group != NULL)
        {
            for (; end - cell >= HAUL_GROUP_SIZE && parts.group(&local, cell, room);
                 cell += HAUL_GROUP_SIZE)
                room += HAUL_GROUP_SIZE * parts.room;
            if (haul_should_compact(cell, end, from))
                break;
            stop = cell + haul_min((size_t) (end - cell), HAUL_GROUP_SIZE);
        }
        for (; cell < stop; cell++, room += parts.room)
        {
            if (haul_unlikely(cell->state != from))
                nulls += cell->state != HAUL_CELL_STORED;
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
    return parsing ? nulls + refused : refused;
}

/* Defines a converter from the fields of a haul_parts. */
#define HAUL_CONVERTER(name, from, ...)                                                            \
    size_t name(const haul_codec *codec, haul_cell *cells, size_t count, haul_arena *arena)        \
    {                                                                                              \
        return haul_convert(codec, cells, count, arena, from, (haul_parts){__VA_ARGS__}, name);    \
    }

/*
 * HAUL_PARSER() defines a static converter from a format's form to the stored one, and
 * HAUL_PRINTER() one for the other direction.  The arguments after the name are the members of
 * haul_parts: room, quick, careful, group.
 */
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

/*
 * Points the cell at bytes in room that haul_arena_reserve() has just given, and takes the room up
 * to their end out of the arena.  Returns true.
 */
haul_inline bool
haul_cell_keep(haul_cell *cell, haul_arena *arena, const char *start, char *end)
{
    arena->next = end;
    return haul_cell_set(cell, start, end);
}

/* Points the cell at a copy of a C string, since a cell must be padded.  False without memory. */
haul_inline bool
haul_cell_keep_string(haul_cell *cell, haul_arena *arena, const char *word)
{
    size_t length = strlen(word);
    char *room = haul_arena_reserve(arena, length + 1);

    if (room == NULL)
        return false;
    memcpy(room, word, length + 1);
    return haul_cell_keep(cell, arena, room, room + length);
}

/* Whether the cell holds exactly that text. */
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

/*
 * The converters that several types share, from fixed.c.  haul_receive_N() and haul_send_N()
 * convert the binary form of a by-value type of N bytes.  haul_parse_as_is() and haul_print_as_is()
 * change only the cells' states.
 */
haul_converter haul_receive_2, haul_receive_4, haul_receive_8, haul_send_2, haul_send_4,
    haul_send_8, haul_parse_as_is, haul_print_as_is;

#endif
