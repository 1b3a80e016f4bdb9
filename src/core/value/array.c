/*
 * array.c: arrays, in their stored and binary forms.
 *
 * A stored array has 32-bit words for the number of dimensions, the offset of the data if there is
 * a bitmap of NULLs, and the element type; then the extent of each dimension, the lower bound of
 * each, the bitmap, and the elements.  Offsets and alignment count the varlena header, which cells
 * lack.  The server's utils/array.h defines the same layout.
 *
 * Every conversion has three steps: a read_*() function splits the array into cells, the element
 * type's converter runs over those, and a write_*() function joins them.  If any step declines,
 * even for one element, the whole array is left to the server.
 */
#include "core/value/array.h"

#include "core/value/range.h"

/*
 * The bytes of the header, for that many dimensions.  The binary form starts with as many words. It
 * has a flag in place of the offset, and each extent next to its lower bound.
 */
#define HEADER_SIZE(dimensions) (12 + 8 * (size_t) (dimensions))

haul_inline bool
by_value(const haul_type_entry *type)
{
    return (type->categories & HAUL_CATEGORY_BY_VALUE) != 0;
}

/* How many bytes a converted element takes in a stored array, without alignment. */
haul_inline size_t
stored_size(const haul_type_entry *type, const haul_cell *element)
{
    return type->width > 0 ? type->width : HAUL_VARLENA_HEADER + (size_t) element->length;
}

/* Where the elements start, counting the varlena header. */
haul_inline size_t
data_offset(const haul_elements *elements)
{
    size_t bitmap = elements->has_bitmap ? (elements->count + 7) / 8 : 0;

    return haul_align(HAUL_VARLENA_HEADER + HEADER_SIZE(elements->dimensions) + bitmap, 8);
}

/*
 * Sets the count from the extents, and makes room for that many cells.  Returns false if the count
 * is 0 or above `most`, or if an upper bound overflows; compare ArrayCheckBounds().
 */
static bool
reserve_for_extents(haul_elements *elements, size_t most)
{
    elements->count = 1;
    for (size_t i = 0; i < elements->dimensions; i++)
    {
        elements->count *= elements->extents[i];
        if (elements->count == 0 || elements->count > most ||
            (int64_t) elements->lower_bounds[i] + elements->extents[i] > INT32_MAX)
            return false;
    }
    return haul_elements_reserve(elements, elements->count);
}

/* Writes one element and the zeros that align the next, and returns where that one goes. */
haul_inline char *
store_element(const haul_type_entry *type, const haul_cell *element, char *to)
{
    size_t size = stored_size(type, element);

    if (by_value(type))
        haul_write64(to, (uint64_t) element->word);
    else if (type->width > 0)
        haul_copy_padded(to, element->data, size);
    else
    {
        haul_write32(to, haul_varlena_header(element->length));
        haul_copy_padded(to + HAUL_VARLENA_HEADER, element->data, element->length);
    }
    haul_write64(to + size, 0);
    return to + haul_align(size, type->alignment);
}

/* Joins converted elements into a stored array, like the server's construct_md_array(). */
static bool
write_stored(const haul_codec *codec, const haul_elements *elements, haul_cell *cell,
             haul_arena *arena)
{
    const haul_type_entry *type = elements->type;
    size_t dimensions = elements->dimensions;
    size_t bitmap = HEADER_SIZE(dimensions);
    size_t offset = data_offset(elements);
    uint32_t header[] = {(uint32_t) dimensions, elements->has_bitmap ? (uint32_t) offset : 0,
                         codec->element_oid};
    size_t size = offset;
    char *room;
    char *to;

    for (size_t i = 0; i < elements->count; i++)
        if (elements->cells[i].state != HAUL_CELL_NULL)
            size += haul_align(stored_size(type, &elements->cells[i]), type->alignment);
    room = size <= 8 * HAUL_LONGEST_ARRAY ? haul_arena_reserve(arena, size) : NULL;
    if (room == NULL)
        return false;
    memcpy(room, header, sizeof(header));
    for (size_t i = 0; i < dimensions; i++)
    {
        haul_write32(room + sizeof(header) + 4 * i, elements->extents[i]);
        haul_write32(room + sizeof(header) + 4 * (dimensions + i),
                     (uint32_t) elements->lower_bounds[i]);
    }
    if (elements->has_bitmap)
        memset(room + bitmap, 0, offset - HAUL_VARLENA_HEADER - bitmap);
    to = room + offset - HAUL_VARLENA_HEADER;
    for (size_t i = 0; i < elements->count; i++)
    {
        if (elements->cells[i].state == HAUL_CELL_NULL)
            continue;
        if (elements->has_bitmap)
            ((uint8_t *) room)[bitmap + i / 8] |= (uint8_t) (1U << i % 8);
        to = store_element(type, &elements->cells[i], to);
    }
    return haul_cell_keep(cell, arena, room, to);
}

/* Takes the element at *offset in the array, if it lies within it, and moves past it. */
haul_inline bool
fetch_element(const haul_type_entry *type, const haul_cell *array, size_t *offset,
              haul_cell *element)
{
    const char *at = array->data + *offset;
    uint32_t header = haul_read32(at);
    size_t size = type->width > 0 ? type->width : header >> 2;

    *element = (haul_cell){.data = at, .length = type->width, .state = HAUL_CELL_STORED};
    if (by_value(type))
        element->word = (int64_t) haul_read64(at);
    else if (type->width == 0)
    {
        if (size < HAUL_VARLENA_HEADER || (header & 3) != 0)
            return false;
        element->data += HAUL_VARLENA_HEADER;
        element->length = (uint32_t) (size - HAUL_VARLENA_HEADER);
    }
    if (*offset + size > array->length)
        return false;
    *offset += haul_align(size, type->alignment);
    return true;
}

/* Splits a stored array into cells, like deconstruct_array(), checking every offset. */
static bool
read_stored(const haul_codec *codec, const haul_cell *cell, haul_elements *elements)
{
    const haul_type_entry *type = elements->type;
    size_t dimensions = haul_read32(cell->data);
    uint32_t stored_offset = haul_read32(cell->data + 4);
    const uint8_t *bitmap;
    size_t offset;

    if (dimensions > HAUL_MOST_DIMENSIONS || cell->length < HEADER_SIZE(dimensions) ||
        haul_read32(cell->data + 8) != codec->element_oid)
        return false;
    if (dimensions == 0)
        return stored_offset == 0;
    elements->dimensions = dimensions;
    elements->has_bitmap = stored_offset != 0;
    for (size_t i = 0; i < dimensions; i++)
    {
        elements->extents[i] = haul_read32(cell->data + HEADER_SIZE(0) + 4 * i);
        elements->lower_bounds[i] =
            (int32_t) haul_read32(cell->data + HEADER_SIZE(0) + 4 * (dimensions + i));
    }

    /* An element takes a bit at least. */
    if (!reserve_for_extents(elements, haul_min(8 * (size_t) cell->length, HAUL_LONGEST_ARRAY)))
        return false;
    bitmap = (const uint8_t *) cell->data + HEADER_SIZE(dimensions);
    offset = data_offset(elements);
    if ((stored_offset != 0 && stored_offset != offset) ||
        offset - HAUL_VARLENA_HEADER > cell->length)
        return false;
    offset -= HAUL_VARLENA_HEADER;
    for (size_t i = 0; i < elements->count; i++)
    {
        if (elements->has_bitmap && (bitmap[i / 8] >> i % 8 & 1) == 0)
            elements->cells[i] = (haul_cell){.state = HAUL_CELL_NULL};
        else if (!fetch_element(type, cell, &offset, &elements->cells[i]))
            return false;
    }
    return true;
}

/* Splits the binary form into cells; compare array_recv().  A length of -1 is a NULL. */
static bool
read_binary(const haul_codec *codec, const haul_cell *cell, haul_elements *elements)
{
    size_t dimensions = (uint32_t) haul_read_big_endian(cell->data, 4);
    size_t offset = HEADER_SIZE(dimensions);
    size_t taken = 0;

    if (dimensions > HAUL_MOST_DIMENSIONS || offset > cell->length ||
        (uint64_t) haul_read_big_endian(cell->data + 4, 4) > 1 ||
        (uint32_t) haul_read_big_endian(cell->data + 8, 4) != codec->element_oid)
        return false;
    elements->dimensions = dimensions;
    for (size_t i = 0; i < dimensions; i++)
    {
        elements->extents[i] = (uint32_t) haul_read_big_endian(cell->data + HEADER_SIZE(i), 4);
        elements->lower_bounds[i] =
            (int32_t) haul_read_big_endian(cell->data + HEADER_SIZE(i) + 4, 4);
    }
    if (dimensions > 0 && !reserve_for_extents(elements, cell->length / 4))
        return false;
    while (taken < elements->count && offset + 4 <= cell->length)
    {
        int64_t length = haul_read_big_endian(cell->data + offset, 4);
        haul_cell *element = &elements->cells[taken++];

        if (length < -1)
            return false;
        *element = (haul_cell){.data = cell->data + offset + 4,
                               .length = length < 0 ? 0 : (uint32_t) length,
                               .state = length < 0 ? HAUL_CELL_NULL : HAUL_CELL_VALUE};
        elements->has_bitmap |= length < 0;
        offset += 4 + (size_t) element->length;
    }
    return taken == elements->count && offset == cell->length;
}

/* Joins elements that are in binary form into the array's, like array_send(). */
static bool
write_binary(const haul_codec *codec, const haul_elements *elements, haul_cell *cell,
             haul_arena *arena)
{
    size_t size = HEADER_SIZE(elements->dimensions) + 4 * elements->count;
    char *room;
    char *to;

    for (size_t i = 0; i < elements->count; i++)
        size += elements->cells[i].length;
    room = size <= 8 * HAUL_LONGEST_ARRAY ? haul_arena_reserve(arena, size) : NULL;
    if (room == NULL)
        return false;
    to = haul_write_big_endian(room, (int64_t) elements->dimensions, 4);
    to = haul_write_big_endian(to, elements->has_bitmap, 4);
    to = haul_write_big_endian(to, codec->element_oid, 4);
    for (size_t i = 0; i < elements->dimensions; i++)
    {
        to = haul_write_big_endian(to, elements->extents[i], 4);
        to = haul_write_big_endian(to, elements->lower_bounds[i], 4);
    }
    for (const haul_cell *element = elements->cells; element < elements->cells + elements->count;
         element++)
    {
        bool null = element->state == HAUL_CELL_NULL;

        to = haul_write_big_endian(to, null ? -1 : (int64_t) element->length, 4);
        if (!null)
            haul_copy_padded(to, element->data, element->length);
        to += element->length;
    }
    return haul_cell_keep(cell, arena, room, to);
}

/* Converts the elements that are in state `from`.  Returns whether all but NULLs were converted. */
haul_inline bool
convert_elements(const haul_codec *codec, haul_elements *elements, haul_arena *arena,
                 haul_cell_state from)
{
    size_t left = haul_convert_with(haul_converters_of(elements->type), *codec->element,
                                    codec->form, elements->cells, elements->count, arena, from);

    for (size_t i = 0; from == HAUL_CELL_VALUE && left > 0 && i < elements->count; i++)
        left -= elements->cells[i].state == HAUL_CELL_NULL;
    return left == 0;
}

/* Runs the three steps on one array, which is in state `from`. */
haul_inline bool
convert(const haul_codec *codec, haul_cell *cell, haul_arena *arena, haul_cell_state from)
{
    bool text = codec->form == HAUL_FORM_TEXT;
    haul_elements elements;
    bool converted;

    if (codec->element == NULL || codec->element_oid == 0 || cell->length > HAUL_LONGEST_ARRAY)
        return false;
    elements.type = haul_type_entry_of(codec->element->type);
    elements.cells = elements.few;
    elements.count = 0;
    elements.dimensions = 0;
    elements.has_bitmap = false;
    if (elements.type->alignment == 0)
        return false;
    if (from == HAUL_CELL_VALUE)
        converted = (text ? haul_array_read_text(codec, cell, &elements, arena)
                          : read_binary(codec, cell, &elements)) &&
                    convert_elements(codec, &elements, arena, from) &&
                    write_stored(codec, &elements, cell, arena);
    else
        converted = read_stored(codec, cell, &elements) &&
                    convert_elements(codec, &elements, arena, from) &&
                    (text ? haul_array_write_text(&elements, cell, arena)
                          : write_binary(codec, &elements, cell, arena));
    if (elements.cells != elements.few)
        free(elements.cells);
    return converted;
}

static bool
parse_array(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    return convert(codec, cell, arena, HAUL_CELL_VALUE);
}

static bool
print_array(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    return convert(codec, cell, arena, HAUL_CELL_STORED);
}

HAUL_PARSER(arrays_in, 0, NULL, parse_array)
HAUL_PRINTER(arrays_out, 0, NULL, print_array)

const haul_converters haul_array_converters = {{arrays_in, arrays_in, NULL},
                                               {arrays_out, arrays_out, NULL}};
