/*
 * key.c: normalises and compares the keys of index tuples.
 */
#include "core/index/key.h"

#define TOP_BIT (UINT64_C(1) << 63)

/* The infinities of float4 and float8, at the top of 64 bits.  Any greater magnitude is NaN. */
#define FLOAT4_INFINITY (UINT64_C(0x7F800000) << 32)
#define FLOAT8_INFINITY UINT64_C(0x7FF0000000000000)

haul_inline haul_value_walk
walk_tuple(const haul_index_tuple *tuple)
{
    if ((tuple->info & HAUL_INDEX_HAS_NULL) != 0)
        return (haul_value_walk){(const char *) tuple + HAUL_INDEX_DATA_AFTER_NULLS,
                                 (const uint8_t *) (tuple + 1)};
    return (haul_value_walk){(const char *) (tuple + 1)};
}

haul_inline bool
is_number(const haul_key_column *column)
{
    return column->kind == HAUL_KEY_SIGNED || column->kind == HAUL_KEY_UNSIGNED ||
           column->kind == HAUL_KEY_FLOAT;
}

haul_inline bool
is_for_server(const haul_key_column *column, const char *value)
{
    return column->kind == HAUL_KEY_OPAQUE ||
           (column->shape.length == -1 && haul_varlena_is_compressed(value));
}

/* Returns a number's normalised form, at the top of 64 bits and followed by zeros. */
haul_inline uint64_t
normalize_number(const haul_key_column *column, const char *value)
{
    int length = column->shape.length;
    uint64_t bits = length == 4   ? (uint64_t) haul_read32(value) << 32
                    : length == 8 ? haul_read64(value)
                    : length == 2 ? (uint64_t) haul_read16(value) << 48
                                  : (uint64_t) (uint8_t) *value << 56;
    uint64_t ones;

    if (column->kind != HAUL_KEY_FLOAT)
        return column->kind == HAUL_KEY_SIGNED ? bits ^ TOP_BIT : bits;

    /* Negative floats are in the reverse order of their bits. */
    ones = UINT64_MAX << (64 - 8 * length);
    if ((bits & ~TOP_BIT) > (length == 4 ? FLOAT4_INFINITY : FLOAT8_INFINITY))
        return ones;
    return bits > TOP_BIT ? bits ^ ones : bits | TOP_BIT;
}

/* Returns the bytes of a value that has that size, without any header, and sets their length. */
haul_inline const char *
string_of(const haul_key_column *column, const char *value, size_t size, size_t *length)
{
    size_t header = column->shape.length != -1 ? 0 : haul_varlena_is_short(value) ? 1 : 4;

    *length = size - header;
    return value + header;
}

haul_inline size_t
significant_length(haul_key_kind kind, const char *bytes, size_t length)
{
    while (kind == HAUL_KEY_PADDED && length > 0 && bytes[length - 1] == ' ')
        length--;
    return length;
}

void
haul_key_order_init(haul_key_order *order)
{
    int bytes = 0;

    order->is_opaque = false;
    order->prefix_is_key = true;
    for (int i = 0; i < order->key_count; i++)
    {
        order->is_opaque |= order->columns[i].kind == HAUL_KEY_OPAQUE;
        bytes += order->columns[i].shape.length;
        order->prefix_is_key &= is_number(&order->columns[i]) && bytes <= 8;
    }
}

uint64_t
haul_abbreviate_bytes(haul_key_kind kind, const char *bytes, size_t length)
{
    uint64_t word = 0;

    length = significant_length(kind, bytes, length);
    if (length >= 8)
        word = haul_read64(bytes);
    else
        memcpy(&word, bytes, length);
    return __builtin_bswap64(word);
}

/*
 * Numbers follow one another in a prefix, and any other value takes all the bits that are left.  So
 * does a NULL, with zeros or ones, which is why its prefix may equal that of the nearest value.
 */
uint64_t
haul_key_prefix(const haul_key_order *order, const haul_index_tuple *tuple)
{
    haul_value_walk walk = walk_tuple(tuple);
    uint64_t prefix = 0;

    for (int i = 0, used = 0; i < order->key_count && used < 64; i++)
    {
        const haul_key_column *column = &order->columns[i];
        const char *value = haul_walk_value(&walk, i, column->shape);
        int bits = is_number(column) ? 8 * column->shape.length : 64;
        uint64_t word;
        size_t length;

        if (value == NULL)
            return column->nulls_first ? prefix : prefix | UINT64_MAX >> used;
        if (is_number(column))
            word = normalize_number(column, value);
        else if (is_for_server(column, value))
            word = order->abbreviate(order->self, i, value);
        else
        {
            value = string_of(column, value, walk.size, &length);
            word = haul_abbreviate_bytes(column->kind, value, length);
        }
        if (column->descending)
            word ^= UINT64_MAX << (64 - bits);
        prefix |= word >> used;
        used += bits;
    }
    return prefix;
}

/* Compares two strings, which lie in values of those sizes. */
static int
compare_strings(const haul_key_column *column, const char *a, size_t a_size, const char *b,
                size_t b_size)
{
    size_t a_length;
    size_t b_length;
    int order;

    a = string_of(column, a, a_size, &a_length);
    b = string_of(column, b, b_size, &b_length);
    a_length = significant_length(column->kind, a, a_length);
    b_length = significant_length(column->kind, b, b_length);
    order = memcmp(a, b, haul_min(a_length, b_length));
    return order != 0 ? order : (a_length > b_length) - (a_length < b_length);
}

int
haul_compare_keys(const haul_key_order *order, const haul_index_tuple *a, const haul_index_tuple *b)
{
    haul_value_walk a_walk = walk_tuple(a);
    haul_value_walk b_walk = walk_tuple(b);

    for (int i = 0; i < order->key_count; i++)
    {
        const haul_key_column *column = &order->columns[i];
        const char *a_value = haul_walk_value(&a_walk, i, column->shape);
        const char *b_value = haul_walk_value(&b_walk, i, column->shape);
        int result;

        if (a_value == NULL || b_value == NULL)
        {
            if (a_value != b_value)
                return (a_value == NULL) == column->nulls_first ? -1 : 1;
            continue;
        }
        if (is_number(column))
        {
            uint64_t a_word = normalize_number(column, a_value);
            uint64_t b_word = normalize_number(column, b_value);

            result = (a_word > b_word) - (a_word < b_word);
        }
        else if (is_for_server(column, a_value) || is_for_server(column, b_value))
            result = order->compare(order->self, i, a_value, b_value);
        else
            result = compare_strings(column, a_value, a_walk.size, b_value, b_walk.size);
        if (result != 0)
            return (result < 0) != column->descending ? -1 : 1;
    }
    return 0;
}

haul_inline bool
have_same_bytes(const char *a, const char *b, size_t size)
{
    if (size == 4)
        return haul_read32(a) == haul_read32(b);
    if (size >= 8 && haul_read64(a) != haul_read64(b))
        return false;
    return size == 8 || memcmp(a, b, size) == 0;
}

int
haul_key_likeness(const haul_key_order *order, const haul_index_tuple *a, const haul_index_tuple *b)
{
    haul_value_walk a_walk = walk_tuple(a);
    haul_value_walk b_walk = walk_tuple(b);

    for (int i = 0; i < order->key_count; i++)
    {
        const char *a_value = haul_walk_value(&a_walk, i, order->columns[i].shape);
        const char *b_value = haul_walk_value(&b_walk, i, order->columns[i].shape);

        if (a_value == NULL || b_value == NULL
                ? a_value != b_value
                : a_walk.size != b_walk.size || !have_same_bytes(a_value, b_value, a_walk.size))
            return i;
    }
    return order->key_count;
}

bool
haul_key_has_null(const haul_key_order *order, const haul_index_tuple *tuple)
{
    haul_value_walk walk = walk_tuple(tuple);

    for (int i = 0; i < order->key_count; i++)
        if (haul_walk_value(&walk, i, order->columns[i].shape) == NULL)
            return true;
    return false;
}

bool
haul_key_is_compressed(const haul_key_order *order, const haul_index_tuple *tuple)
{
    haul_value_walk walk = walk_tuple(tuple);

    for (int i = 0; (tuple->info & HAUL_INDEX_HAS_VARWIDTH) != 0 && i < order->key_count; i++)
    {
        const char *value = haul_walk_value(&walk, i, order->columns[i].shape);

        if (value != NULL && order->columns[i].shape.length == -1 &&
            haul_varlena_is_compressed(value))
            return true;
    }
    return false;
}
