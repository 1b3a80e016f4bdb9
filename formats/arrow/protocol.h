/*
 * protocol.h: the messages between the plug-in and the program pg_haul_arrow, over one socket.
 *
 *     reading:  program SCHEMA, plug-in SELECT, program BATCH... END
 *     writing:  plug-in SCHEMA BATCH... END, and meanwhile program OUTPUT... END
 *
 * A program that reads an input without a descriptor sends FETCH for each range that it needs, and
 * waits for the plug-in's RANGE.
 *
 * The program may send ERROR at any time.  Batches hold Arrow's buffers in Arrow's own layout, but
 * only one layout for each arrow_kind: the program resolves dictionaries, views and 64-bit offsets.
 * A hostile file may have taken over the program, so arrow_read_schema() and arrow_read_batch()
 * check all that they read.  The accessors at the end of this file check nothing, and rely on those
 * two.
 */
#ifndef ARROW_PROTOCOL_H
#define ARROW_PROTOCOL_H

#include "support/bytes.h"

/* The program's first argument, so that a program of another release refuses to run. */
#define ARROW_PROTOCOL_VERSION "1"

/* The program's descriptors. */
#define PROGRAM_SOCKET 3
#define PROGRAM_INPUT 4

/* The limits: on a message or a buffer, on the nesting of fields, and on a batch's rows. */
#define ARROW_MAX_BYTES ((size_t) 1 << 30)
#define ARROW_MAX_DEPTH 32
#define ARROW_MAX_ROWS 65536

/* ---- Messages ---- */

typedef enum arrow_message_type
{
    MESSAGE_SCHEMA = 1, /* an arrow_type and a name for each field, parents before their children */
    MESSAGE_SELECT,     /* the ascending numbers of the columns to read, as 32-bit integers */
    MESSAGE_BATCH,      /* a 64-bit row count, then an arrow_sizes and its buffers for each field */
    MESSAGE_OUTPUT,     /* the next bytes of the file */
    MESSAGE_ERROR,      /* a sentence */
    MESSAGE_END,
    MESSAGE_FETCH, /* an arrow_range of at most ARROW_MAX_RANGE bytes */
    MESSAGE_RANGE  /* those bytes of the input */
} arrow_message_type;

#define ARROW_MAX_RANGE ((size_t) 8 << 20)

typedef struct arrow_range
{
    uint64_t offset;
    uint64_t length;
} arrow_range;

typedef struct arrow_header
{
    uint32_t type;   /* an arrow_message_type */
    uint32_t length; /* of the body that follows */
} arrow_header;

/* The room that a name or a buffer of that length takes in a message. */
haul_inline size_t
arrow_padded(size_t length)
{
    return haul_align(length, 8);
}

/*
 * A growing, padded byte string of at most ARROW_MAX_BYTES.  Once it has failed to grow, appending
 * does nothing, so a caller checks `failed` once at the end.  The owner frees data.
 */
typedef struct arrow_buffer
{
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
} arrow_buffer;

/*
 * Makes room for size more bytes; the slow part of arrow_extend().  Returns false, and sets
 * `failed`, if the buffer cannot grow.
 */
bool arrow_buffer_grow(arrow_buffer *bytes, size_t size);

/* Appends data, or sets `failed`. */
void arrow_append(arrow_buffer *bytes, const void *data, size_t length);

/* Appends data and then zeros, up to arrow_padded(length). */
void arrow_append_padded(arrow_buffer *bytes, const void *data, size_t length);

/*
 * Adds size bytes for the caller to fill in, and returns their start; or sets `failed` and returns
 * NULL.
 */
haul_inline char *
arrow_extend(arrow_buffer *bytes, size_t size)
{
    if (bytes->capacity - bytes->length <= size && !arrow_buffer_grow(bytes, size))
        return NULL;
    bytes->length += size;
    return bytes->data + bytes->length - size;
}

/* ---- Schemas ---- */

/*
 * A kind is one of Arrow's types, without its width or unit.  The numbers are part of the protocol,
 * and the code relies on the order: the nested kinds come last, and strings and binary before
 * KIND_FIXED_BINARY.
 */
typedef enum arrow_kind
{
    KIND_UNSUPPORTED,
    KIND_NULL,
    KIND_BOOL,
    KIND_INT,
    KIND_UINT,
    KIND_FLOAT,
    KIND_DECIMAL,
    KIND_STRING,
    KIND_JSON,
    KIND_BINARY,
    KIND_FIXED_BINARY,
    KIND_UUID,
    KIND_DATE, /* days in 4 bytes, or milliseconds in 8 */
    KIND_TIME,
    KIND_TIMESTAMP,
    KIND_TIMESTAMPTZ,
    KIND_DURATION,
    KIND_INTERVAL, /* months; days and milliseconds; or months, days and nanoseconds */
    KIND_LIST,
    KIND_MAP, /* a list of structs of a key and a value */
    KIND_STRUCT,
    KIND_COUNT
} arrow_kind;

/* A field's type, as a MESSAGE_SCHEMA has it. */
typedef struct arrow_type
{
    uint32_t kind;        /* an arrow_kind */
    uint32_t width;       /* of a value in bytes, if that is fixed */
    int32_t precision;    /* of a decimal */
    int32_t scale;        /* of a decimal, or the digits of a second: 0, 3, 6 or 9 */
    uint32_t descendants; /* how many of the following fields lie within this one */
    uint32_t name_size;   /* with its NUL */
} arrow_type;

/*
 * A field, and its part of the current batch.  The fields of a schema lie in one array, in which
 * each field is followed by its descendants.
 */
typedef struct arrow_field
{
    arrow_type type;
    const char *name;

    size_t length;        /* in values */
    const char *validity; /* a bit for each value, clear if it is null; may be NULL */
    const char *offsets;  /* length + 1 of 32 bits, into data or into the child's values */
    const char *data;
} arrow_field;

/* The next field that is not within this one; its first child, if it has one, is field + 1. */
#define arrow_sibling(field) ((field) + 1 + (field)->type.descendants)

/* What all the types of one kind have in common. */
typedef struct arrow_kind_info
{
    const char *name; /* for messages */
    const char *sql;  /* a type that holds every value; describe.c narrows it by the width */
    uint32_t widths;  /* the sum of the valid widths, each a power of two; 0 if not fixed */
    bool has_offsets;
    bool has_unit; /* the scale counts the digits of a second */
} arrow_kind_info;

extern const arrow_kind_info arrow_kinds[KIND_COUNT];

/* Appends a field to the body of a MESSAGE_SCHEMA.  The type's name_size need not be set. */
void arrow_append_field(arrow_buffer *schema, arrow_type type, const char *name);

/*
 * Reads the body of a MESSAGE_SCHEMA, and returns an array of *count fields for the caller to
 * free().  Their names point into data.  Returns NULL if the schema is not valid or memory runs
 * out.
 */
arrow_field *arrow_read_schema(const char *data, size_t length, size_t *count);

/* ---- Batches ---- */

/* What precedes a field's three buffers in a MESSAGE_BATCH. */
typedef struct arrow_sizes
{
    uint32_t length; /* in values; the others are in bytes */
    uint32_t validity;
    uint32_t offsets;
    uint32_t data;
} arrow_sizes;

/*
 * Points the fields at their parts of a batch, and returns its row count; or -1 if it is not valid.
 * check_offsets adds a loop over all offsets, to check that they ascend.  It may be false only for
 * a batch that has passed that check before.
 */
int64_t arrow_read_batch(const char *data, size_t length, arrow_field *fields, size_t count,
                         bool check_offsets);

/* One bit of a bitmap, in which the lowest bit of a byte comes first. */
haul_inline bool
arrow_bit(const char *bits, size_t index)
{
    return (unsigned char) bits[index / 8] >> (index % 8) & 1;
}

/* Whether the field's value in that row is null.  A field of KIND_NULL has only nulls. */
haul_inline bool
arrow_is_null(const arrow_field *field, size_t row)
{
    return field->validity != NULL ? !arrow_bit(field->validity, row)
                                   : field->type.kind == KIND_NULL;
}

/*
 * Element `index` of an array of signed integers of 1, 2, 4 or 8 bytes, which need not be aligned.
 */
haul_inline int64_t
arrow_signed(const char *data, size_t width, size_t index)
{
    switch (width)
    {
        case 8:
            return (int64_t) haul_read64(data + 8 * index);
        case 4:
            return (int32_t) haul_read32(data + 4 * index);
        case 2:
            return (int16_t) haul_read16(data + 2 * index);
        default:
            return (int8_t) data[index];
    }
}

/* arrow_signed() for unsigned integers. */
haul_inline uint64_t
arrow_unsigned(const char *data, size_t width, size_t index)
{
    return (uint64_t) arrow_signed(data, width, index) & UINT64_MAX >> (64 - 8 * width);
}

/* Where a row's string, or its list's elements, start; the next row's offset is where they end. */
haul_inline size_t
arrow_offset(const arrow_field *field, size_t row)
{
    return arrow_unsigned(field->offsets, 4, row);
}

#endif
