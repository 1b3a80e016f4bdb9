/*
 * array.h: an array as a column of cells, which its element type converts.
 */
#ifndef HAUL_ARRAY_H
#define HAUL_ARRAY_H

#include "core/value/convert.h"

#include <stdlib.h>

/* Longer arrays, in any form, are left to the server and its limits. */
#define HAUL_LONGEST_ARRAY ((size_t) 8 << 20)

#define HAUL_MOST_DIMENSIONS 6 /* MAXDIM */

/* The elements of one array, on their way from one form to another. */
typedef struct haul_elements
{
    const haul_type_entry *type;
    haul_cell *cells; /* `few`, or memory from malloc() */
    size_t count;
    size_t dimensions; /* 0 if there are no elements */
    uint32_t extents[HAUL_MOST_DIMENSIONS];
    int32_t lower_bounds[HAUL_MOST_DIMENSIONS];
    bool has_bitmap; /* of NULLs; a stored array can have one that it does not need */
    haul_cell few[256];
} haul_elements;

/* Makes room for `capacity` cells in an empty haul_elements.  False when memory runs out. */
static inline bool
haul_elements_reserve(haul_elements *elements, size_t capacity)
{
    if (capacity > haul_lengthof(elements->few))
        elements->cells = malloc(capacity * sizeof(haul_cell));
    return elements->cells != NULL;
}

/*
 * The text form, from array_text.c.  The reader reserves its own cells, and the writer takes cells
 * in text form.  Both return false for an array that is left to the server.
 */
bool haul_array_read_text(const haul_codec *codec, const haul_cell *cell, haul_elements *elements,
                          haul_arena *arena);
bool haul_array_write_text(const haul_elements *elements, haul_cell *cell, haul_arena *arena);

#endif
