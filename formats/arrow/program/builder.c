/*
 * builder.c: copies runs of values out of Arrow's arrays, into the one layout of the protocol.
 *
 * The copying both splits the batches of a file, which may be of any size, and joins the small ones
 * of a COPY TO.  The arrays are trusted: Arrow has either built or validated them.
 *
 * Each append_*() function adds `count` values of an array, from value `from` on, to a builder, and
 * stops early once the budget in *left has run out.
 */
#include "program.h"

/* A view is a length, then either the bytes or a prefix, a buffer's number and an offset. */
#define VIEW_WORDS 4
#define VIEW_INLINE_BYTES 12

/*
 * The bytes by which a `table` of builders may still grow.  Negative once it has passed its limit.
 */
typedef int64_t byte_budget;

/* Adds size bytes to a buffer and returns them, or returns NULL if the budget has run out. */
haul_inline char *
extend(arrow_buffer *bytes, size_t size, byte_budget *left)
{
    char *room;

    if (*left < 0 || (*left -= (int64_t) size) < 0)
        return NULL;
    if ((room = arrow_extend(bytes, size)) == NULL)
        program_fail("out of memory");
    return room;
}

/* Appends size bytes to a buffer, unless the budget has run out. */
haul_inline void
put(arrow_buffer *bytes, const char *data, size_t size, byte_budget *left)
{
    char *room = extend(bytes, size, left);

    if (room != NULL && size > 0)
        memcpy(room, data, size);
}

/*
 * Appends `count` bits to a bitmap that holds `have` bits.  They are copied from bit `from` of
 * `bits` on, or are all ones if `bits` is NULL.
 */
static void
put_bits(arrow_buffer *bitmap, size_t have, const char *bits, size_t from, size_t count)
{
    size_t size = (have + count + 7) / 8 - bitmap->length;
    char *room = arrow_extend(bitmap, size);

    if (room == NULL)
        program_fail("out of memory");
    if (have % 8 == 0 && from % 8 == 0 && bits != NULL)
    {
        memcpy(room, bits + from / 8, size);
        return;
    }
    memset(room, 0, size);
    for (size_t i = 0; i < count; i++, have++)
    {
        unsigned bit = bits == NULL || arrow_bit(bits, from + i);
        unsigned char *byte = (unsigned char *) &bitmap->data[have / 8];

        *byte = (unsigned char) ((*byte & ~(1U << have % 8)) | bit << have % 8);
    }
}

/*
 * Adds the validity of `count` values.  The bitmap is left unwritten for as long as there are no
 * nulls, so the set bits for earlier values are added first.
 */
static void
put_validity(builder *self, const char *bits, size_t from, size_t count)
{
    put_bits(&self->validity, self->validity_length, NULL, 0, self->length - self->validity_length);
    put_bits(&self->validity, self->length, bits, from, count);
    self->validity_length = self->length + count;
}

/* Where the next value of a field with offsets starts. */
static size_t
next_offset(const builder *self)
{
    return self->type.descendants > 0 ? self[1].length : self->data.length;
}

/* Ends the current value of a field with offsets. */
haul_inline void
put_offset(builder *self, byte_budget *left)
{
    put(&self->offsets, (const char *) &(uint32_t){(uint32_t) next_offset(self)}, 4, left);
}

/*
 * Adds one null.  A struct's children each get one too, since they must have as many values as the
 * struct.
 */
static void
append_null(builder *self, byte_budget *left)
{
    char *room = extend(&self->data, self->type.width, left);

    if (room != NULL)
        memset(room, 0, self->type.width);
    /* The empty string serves as a bitmap whose first bit is 0. */
    if (self->type.kind != KIND_NULL)
        put_validity(self, "", 0, 1);
    if (self->type.kind == KIND_BOOL)
        put_bits(&self->data, self->length, "", 0, 1);
    if (arrow_kinds[self->type.kind].has_offsets)
        put_offset(self, left);
    if (self->type.kind == KIND_STRUCT)
        for (builder *child = self + 1; child < arrow_sibling(self); child = arrow_sibling(child))
            append_null(child, left);
    self->length++;
}

static void append_children(builder *child, const struct ArrowArray *array, size_t from,
                            size_t count, byte_budget *left);

/* Appends string views as plain strings. */
static void
append_views(builder *self, const struct ArrowArray *array, size_t from, size_t count,
             byte_budget *left)
{
    for (size_t row = from; row < from + count && *left >= 0; row++)
    {
        const int32_t *view = (const int32_t *) array->buffers[1] + row * VIEW_WORDS;

        if (array->buffers[0] == NULL || arrow_bit(array->buffers[0], row))
            put(&self->data,
                view[0] <= VIEW_INLINE_BYTES ? (const char *) &view[1]
                                             : (const char *) array->buffers[2 + view[2]] + view[3],
                (size_t) view[0], left);
        put_offset(self, left);
    }
}

/* Where a row starts in the source's data or child, however the source stores that. */
haul_inline size_t
source_offset(storage storage, size_t list_size, const char *offsets, size_t row)
{
    if (storage == STORAGE_FIXED_LIST)
        return row * list_size;
    return (size_t) arrow_signed(offsets, storage == STORAGE_LARGE ? 8 : 4, row);
}

/* Appends strings, lists or maps, moving their offsets to follow those that the builder has. */
static void
append_with_offsets(builder *self, const struct ArrowArray *array, size_t from, size_t count,
                    byte_budget *left)
{
    const storage storage = self->storage;
    const size_t list_size = self->list_size;
    const char *offsets = storage != STORAGE_FIXED_LIST ? array->buffers[1] : NULL;
    size_t start = source_offset(storage, list_size, offsets, from);
    size_t size = source_offset(storage, list_size, offsets, from + count) - start;
    size_t shift = next_offset(self) - start;
    uint32_t *ends = (uint32_t *) extend(&self->offsets, 4 * count, left);

    if (ends == NULL)
        return;
    for (size_t i = 0; i < count; i++)
        ends[i] = (uint32_t) (source_offset(storage, list_size, offsets, from + i + 1) + shift);
    if (self->type.descendants > 0)
        append_children(self + 1, array, start, size, left);
    else
        put(&self->data, (const char *) array->buffers[2] + start, size, left);
}

/* Appends from an array of any type that has no dictionary. */
static void
append_values(builder *self, const struct ArrowArray *array, size_t from, size_t count,
              byte_budget *left)
{
    size_t width = self->type.width;

    /*
     * Each value is charged to the budget as a byte at least, so that no length can pass 32 bits.
     */
    if (count == 0 || *left < 0 || (*left -= width == 0 ? (int64_t) count : 0) < 0)
        return;
    from += (size_t) array->offset;
    if (array->null_count != 0 && array->n_buffers > 0 && array->buffers[0] != NULL)
        put_validity(self, array->buffers[0], from, count);

    if (self->storage == STORAGE_VIEW)
        append_views(self, array, from, count, left);
    else if (arrow_kinds[self->type.kind].has_offsets)
        append_with_offsets(self, array, from, count, left);
    else if (self->type.kind == KIND_STRUCT)
        append_children(self + 1, array, from, count, left);
    else if (self->type.kind == KIND_BOOL)
        put_bits(&self->data, self->length, array->buffers[1], from, count);
    else if (width > 0)
        put(&self->data, (const char *) array->buffers[1] + from * width, count * width, left);
    self->length += count;
}

/* What append_values() does for one string of STORAGE_USUAL that is not null. */
haul_inline void
append_string(builder *self, const struct ArrowArray *array, size_t index, byte_budget *left)
{
    const int32_t *bounds = (const int32_t *) array->buffers[1] + array->offset + index;

    put(&self->data, (const char *) array->buffers[2] + bounds[0], (size_t) (bounds[1] - bounds[0]),
        left);
    put_offset(self, left);
    self->length++;
}

/* Appends the values that the array's indexes stand for. */
static void
append_from_dictionary(builder *self, const struct ArrowArray *array, size_t from, size_t count,
                       byte_budget *left)
{
    const struct ArrowArray *dictionary = array->dictionary;
    bool of_strings = self->type.kind == KIND_STRING && self->storage == STORAGE_USUAL &&
                      dictionary->null_count == 0;

    from += (size_t) array->offset;
    for (size_t row = from; row < from + count && *left >= 0; row++)
    {
        uint64_t index = arrow_unsigned(array->buffers[1], self->index_width, row);

        if (array->buffers[0] != NULL && !arrow_bit(array->buffers[0], row))
            append_null(self, left);
        else if (index >= (uint64_t) dictionary->length)
            program_fail("a dictionary index is out of range");
        else if (of_strings)
            append_string(self, dictionary, index, left);
        else
            append_values(self, dictionary, index, 1, left);
    }
}

/* Appends the same range of each of the array's children, to `child` and its siblings. */
static void
append_children(builder *child, const struct ArrowArray *array, size_t from, size_t count,
                byte_budget *left)
{
    for (int64_t i = 0; i < array->n_children; i++, child = arrow_sibling(child))
        if (child->index_width == 0)
            append_values(child, array->children[i], from, count, left);
        else
            append_from_dictionary(child, array->children[i], from, count, left);
}

void
table_clear(table *table)
{
    for (builder *field = table->fields; field < table->fields + table->count; field++)
    {
        field->length = field->validity_length = 0;
        field->validity.length = field->offsets.length = field->data.length = 0;
        if (arrow_kinds[field->type.kind].has_offsets)
            put(&field->offsets, (const char *) &(uint32_t){0}, 4, &(byte_budget){4});
    }
    table->rows = 0;
}

size_t
table_bytes(const table *table)
{
    size_t bytes = 0;

    for (const builder *field = table->fields; field < table->fields + table->count; field++)
        bytes += field->validity.length + field->offsets.length + field->data.length;
    return bytes;
}

bool
table_append(table *table, const struct ArrowArray *batch, size_t from, size_t count, size_t limit)
{
    byte_budget left = (int64_t) limit - (int64_t) table_bytes(table);

    append_children(table->fields, batch, from + (size_t) batch->offset, count, &left);
    table->rows += count;
    return left >= 0;
}

arrow_sizes
builder_finish(builder *builder)
{
    /* Adding no values completes the bitmap with set bits for the values after the last null. */
    if (builder->validity_length > 0)
        put_validity(builder, NULL, 0, 0);
    return (arrow_sizes){(uint32_t) builder->length, (uint32_t) builder->validity.length,
                         (uint32_t) builder->offsets.length, (uint32_t) builder->data.length};
}
