/*
 * wire.h: what the plug-in and its helper process say to each other, over one socket.
 *
 *     reading:  helper SCHEMA, plug-in SELECT, helper BATCH... END
 *     writing:  plug-in SCHEMA BATCH... END, and meanwhile helper OUTPUT... END
 *
 * The helper may say ERROR at any time.  Batches hold Arrow's buffers in Arrow's own layout, but
 * only one layout for each kind: dictionaries, views and 64-bit offsets are resolved by the helper.
 * A hostile file may have subverted the helper, so the functions here check all that they read.
 */
#ifndef ARROW_WIRE_H
#define ARROW_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#pragma GCC visibility push(hidden)

#define wire_inline static inline __attribute__((always_inline))
#define wire_lengthof(array) (sizeof(array) / sizeof((array)[0]))

/* The helper's first argument, so that one of another release refuses to run. */
#define WIRE_VERSION "1"

/* The helper's descriptors. */
#define WIRE_SOCKET 3
#define WIRE_INPUT 4

#define WIRE_LONGEST ((size_t) 1 << 30)
#define WIRE_MAX_DEPTH 32
#define WIRE_MAX_ROWS 65536

/* ---- Messages ---- */

typedef enum wire_word
{
    WIRE_SCHEMA = 1, /* a wire_type and a name for each field, parents before their children */
    WIRE_SELECT,     /* the ascending numbers of the columns to read, as 32-bit integers */
    WIRE_BATCH,      /* a 64-bit row count, then a wire_sizes and its buffers for each field */
    WIRE_OUTPUT,     /* the next bytes of the file */
    WIRE_ERROR,      /* a sentence */
    WIRE_END
} wire_word;

typedef struct wire_header
{
    uint32_t word;
    uint32_t length;
} wire_header;

/* Names and buffers are padded to this length. */
wire_inline size_t
wire_padded(size_t length)
{
    return (length + 7) & ~(size_t) 7;
}

/* A growing byte string, at most WIRE_LONGEST.  Once it has failed to grow, it stays as it is. */
typedef struct wire_bytes
{
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
} wire_bytes;

bool wire_grow(wire_bytes *bytes, size_t size);
void wire_append(wire_bytes *bytes, const void *data, size_t length);

/* Adds size bytes for the caller to fill in, or returns NULL. */
wire_inline char *
wire_extend(wire_bytes *bytes, size_t size)
{
    if (bytes->capacity - bytes->length <= size && !wire_grow(bytes, size))
        return NULL;
    bytes->length += size;
    return bytes->data + bytes->length - size;
}

/* ---- Schemas ---- */

typedef enum wire_kind
{
    WIRE_UNSUPPORTED,
    WIRE_NULL,
    WIRE_BOOL,
    WIRE_INT,
    WIRE_UINT,
    WIRE_FLOAT,
    WIRE_DECIMAL,
    WIRE_STRING,
    WIRE_JSON,
    WIRE_BINARY,
    WIRE_FIXED_BINARY,
    WIRE_UUID,
    WIRE_DATE, /* days in 4 bytes, or milliseconds in 8 */
    WIRE_TIME,
    WIRE_TIMESTAMP,
    WIRE_TIMESTAMPTZ,
    WIRE_DURATION,
    WIRE_INTERVAL, /* months; days and milliseconds; or months, days and nanoseconds */
    WIRE_LIST,
    WIRE_MAP, /* a list of structs of a key and a value */
    WIRE_STRUCT,
    WIRE_KINDS
} wire_kind;

typedef struct wire_type
{
    uint32_t kind;
    uint32_t width;       /* of a value in bytes, if that is fixed */
    int32_t precision;    /* of a decimal */
    int32_t scale;        /* of a decimal, or the digits of a second: 0, 3, 6 or 9 */
    uint32_t descendants; /* how many of the following fields lie within this one */
    uint32_t name_size;   /* with its NUL */
} wire_type;

/* A field, and its part of the current batch.  Fields lie in arrays, in the order of the wire. */
typedef struct wire_field
{
    wire_type type;
    const char *name;

    size_t length;
    const char *validity; /* NULL if no value is null */
    const char *offsets;
    const char *data;
} wire_field;

/* The next field that is not within this one; its first child, if it has one, is field + 1. */
#define wire_sibling(field) ((field) + 1 + (field)->type.descendants)

const char *wire_kind_name(wire_kind kind);
bool wire_has_offsets(wire_kind kind);

/* Sets the type's name_size itself. */
void wire_append_field(wire_bytes *schema, wire_type type, const char *name);

/* Returns the fields, from malloc and pointing into data, or NULL if they are not sound. */
wire_field *wire_read_schema(const char *data, size_t length, size_t *count);

/* ---- Batches ---- */

typedef struct wire_sizes
{
    uint32_t length; /* in values; the others are in bytes */
    uint32_t validity;
    uint32_t offsets;
    uint32_t data;
} wire_sizes;

/*
 * Points the fields at their parts of a batch, and returns its row count; or -1 if it is not
 * sound.  Checking the offsets takes a pass over them, which a second reading may do without.
 */
int64_t wire_read_batch(const char *data, size_t length, wire_field *fields, size_t count,
                        bool check_offsets);

wire_inline bool
wire_bit(const char *bits, size_t index)
{
    return (unsigned char) bits[index / 8] >> (index % 8) & 1;
}

wire_inline bool
wire_is_null(const wire_field *field, size_t row)
{
    return field->validity != NULL ? !wire_bit(field->validity, row)
                                   : field->type.kind == WIRE_NULL;
}

/* The index'th of some signed integers of 1, 2, 4 or 8 bytes, which need not be aligned. */
wire_inline int64_t
wire_integer(const char *data, size_t width, size_t index)
{
    int64_t wide;
    int32_t middle;
    int16_t narrow;

    switch (width)
    {
        case 8:
            memcpy(&wide, data + 8 * index, 8);
            return wide;
        case 4:
            memcpy(&middle, data + 4 * index, 4);
            return middle;
        case 2:
            memcpy(&narrow, data + 2 * index, 2);
            return narrow;
        default:
            return (int8_t) data[index];
    }
}

wire_inline uint64_t
wire_unsigned(const char *data, size_t width, size_t index)
{
    return (uint64_t) wire_integer(data, width, index) & UINT64_MAX >> (64 - 8 * width);
}

wire_inline size_t
wire_offset(const wire_field *field, size_t row)
{
    return wire_unsigned(field->offsets, 4, row);
}

#pragma GCC visibility pop

#endif
