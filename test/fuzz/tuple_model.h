/*
 * tuple_model.h: a plain model of heap tuples, for the targets that form and deform them.
 *
 * The model follows the chapter "Database Page Layout" of PostgreSQL's manual, a byte at a time,
 * and shares no code with the core.  The input chooses the attributes, and which values are NULL
 * or how long they are; their bytes come from a counter.
 */
#ifndef HAUL_TUPLE_MODEL_H
#define HAUL_TUPLE_MODEL_H

#include <stdlib.h>

#include "fuzz.h"

#define MODEL_ATTRIBUTES 40
#define MODEL_ROWS 24
#define MODEL_LONGEST_VALUE 600
#define MODEL_LONGEST_TUPLE (32 + MODEL_ATTRIBUTES * (MODEL_LONGEST_VALUE + 12))
#define MODEL_INFOMASK 0x0800 /* xmax is invalid */

typedef struct model_attribute
{
    uint32_t width; /* 0 for a varlena */
    uint32_t alignment;
    bool by_value;
    bool plain; /* a varlena that never has the one-byte header */
} model_attribute;

typedef enum model_form
{
    MODEL_NULL,
    MODEL_INLINE,
    MODEL_COMPRESSED,
    MODEL_EXTERNAL
} model_form;

typedef struct model_value
{
    model_form form;
    uint32_t length;
    const char *bytes; /* followed by padding */
} model_value;

typedef struct model_tuple
{
    uint8_t bytes[MODEL_LONGEST_TUPLE];
    size_t length;
    size_t offsets[MODEL_ATTRIBUTES]; /* of each value that is not NULL, header included */
} model_tuple;

static inline model_attribute
model_attribute_of(uint8_t choice)
{
    static const model_attribute kinds[16] = {
        {1, 1, true},
        {2, 2, true},
        {4, 4, true},
        {8, 8, true},
        {4, 4, true},
        {8, 8, true},
        {6, 2},
        {6, 4},
        {12, 8},
        {16, 1},
        {64, 1},
        {0, 4},
        {0, 4},
        {0, 8},
        {0, 4, false, true},
        {0, 8, false, true},
    };

    return kinds[choice % haul_lengthof(kinds)];
}

/* The choice 255 is NULL.  Others are a varlena's length, which is dense up to 140. */
static inline model_value
model_value_of(const model_attribute *attribute, uint8_t choice, uint32_t *counter)
{
    char bytes[MODEL_LONGEST_VALUE];
    uint32_t length = choice <= 140 ? choice : 140 + (choice - 140U) * 4;

    if (choice == UINT8_MAX)
        return (model_value){MODEL_NULL};
    if (attribute->width > 0)
        length = attribute->width;
    for (uint32_t i = 0; i < length; i++)
        bytes[i] = (char) (++*counter * 2654435761U >> 24);
    return (model_value){MODEL_INLINE, length, fuzz_keep(fuzz_padded(bytes, length, '7'))};
}

static inline void
model_put(model_tuple *tuple, uint64_t number, size_t width)
{
    for (size_t i = 0; i < width; i++)
        tuple->bytes[tuple->length++] = (uint8_t) (number >> 8 * i);
}

static inline void
model_pad(model_tuple *tuple, size_t alignment)
{
    while (tuple->length % alignment != 0)
        model_put(tuple, 0, 1);
}

/* Returns where the value starts.  An external value's bytes are its TOAST pointer. */
static inline size_t
model_put_value(model_tuple *tuple, const model_attribute *attribute, const model_value *value)
{
    bool is_short = attribute->width == 0 && value->form == MODEL_INLINE && !attribute->plain &&
                    value->length + 1 <= 127;
    size_t start;

    if (!is_short && value->form != MODEL_EXTERNAL)
        model_pad(tuple, attribute->alignment);
    start = tuple->length;
    if (is_short)
        model_put(tuple, (value->length + 1) * 2 + 1, 1);
    else if (value->form == MODEL_EXTERNAL)
        model_put(tuple, 1 + 18 * 256, 2);
    else if (attribute->width == 0)
        model_put(tuple, (value->length + 4) * 4 + (value->form == MODEL_COMPRESSED ? 2 : 0), 4);
    for (size_t i = 0; i < value->length; i++)
        model_put(tuple, (uint8_t) value->bytes[i], 1);
    return start;
}

/* Forms a tuple whose transaction, command and place are zero. */
static inline void
model_form_tuple(model_tuple *tuple, const model_attribute *attributes, const model_value *values,
                 size_t count)
{
    bool has_null = false;
    bool has_varlena = false;

    for (size_t i = 0; i < count; i++)
    {
        has_null |= values[i].form == MODEL_NULL;
        has_varlena |= values[i].form != MODEL_NULL && attributes[i].width == 0;
    }
    memset(tuple->bytes, 0, 32);
    tuple->length = 18;
    model_put(tuple, count, 2);
    model_put(tuple, MODEL_INFOMASK + (has_null ? 1 : 0) + (has_varlena ? 2 : 0), 2);
    tuple->length++;
    if (has_null)
    {
        for (size_t i = 0; i < count; i++)
            tuple->bytes[23 + i / 8] |= (uint8_t) ((values[i].form != MODEL_NULL) << i % 8);
        tuple->length += (count + 7) / 8;
    }
    model_pad(tuple, 8);
    tuple->bytes[22] = (uint8_t) tuple->length;
    for (size_t i = 0; i < count; i++)
        if (values[i].form != MODEL_NULL)
            tuple->offsets[i] = model_put_value(tuple, &attributes[i], &values[i]);
}

#endif
