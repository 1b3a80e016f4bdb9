/*
 * array.h: an array of one dimension as a column of cells, which its element type converts.
 */
#ifndef HAUL_ARRAY_H
#define HAUL_ARRAY_H

#include "core/value/convert.h"

/* Longer arrays, in any form, are left to the server and its limits. */
#define HAUL_LONGEST_ARRAY ((size_t) 8 << 20)

typedef struct haul_elements
{
    haul_cell *cells;
    size_t count;
    int32_t lower_bound;
    bool has_bitmap; /* of NULLs; a stored array can have one that it does not need */
    haul_cell few[256];
} haul_elements;

/* Makes elements empty, with room for capacity cells. */
bool haul_elements_reserve(haul_elements *elements, size_t capacity);

/*
 * The text form, from array_text.c.  The reader reserves its own cells, and the writer takes cells
 * in text form.
 */
bool haul_array_read_text(const haul_codec *codec, const haul_cell *cell, haul_elements *elements,
                          haul_arena *arena);
bool haul_array_write_text(const haul_codec *codec, const haul_elements *elements, haul_cell *cell,
                           haul_arena *arena);

#endif
