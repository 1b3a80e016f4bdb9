/*
 * helper.h: the parts of pg_haul_arrow, which stands between Arrow's C interface and wire.h.
 *
 * The process serves one statement and is then killed.  So nothing here returns an error (see
 * helper_fail), and what lasts for the statement is never freed.
 */
#ifndef ARROW_HELPER_H
#define ARROW_HELPER_H

#include "../wire.h"
#include "shim.h"

/* How Arrow stores a field's values, where the wire has only one way. */
typedef enum storage
{
    STORAGE_USUAL,
    STORAGE_LARGE,     /* 64-bit offsets */
    STORAGE_VIEW,      /* string views */
    STORAGE_FIXED_LIST /* no offsets: list_size values each */
} storage;

/* Collects a field's values in the wire's layout.  They lie in arrays, as wire_fields do. */
typedef struct builder
{
    wire_type type;
    const char *name;
    storage storage;
    size_t list_size;
    size_t index_width; /* of a dictionary's indexes; 0 if there is no dictionary */

    size_t length;
    size_t validity_length; /* the values after these are not null */
    wire_bytes validity;
    wire_bytes offsets;
    wire_bytes data;
} builder;

/* The fields of a whole schema. */
typedef struct table
{
    builder *fields;
    size_t count;
    size_t rows;
} table;

/* main.c: zeroed memory. */
void *helper_allocate(size_t count, size_t size);

/* types.c */
table table_for(const struct ArrowSchema *schema);
void export_schema(const wire_field *fields, size_t count, struct ArrowSchema *schema);

/* builder.c */
void table_clear(table *table);
size_t table_bytes(const table *table);

/* Returns false, leaving the table fit only to be cleared, if it would pass `limit` bytes. */
bool table_append(table *table, const struct ArrowArray *batch, size_t from, size_t count,
                  size_t limit);

/* Completes the buffers and returns their sizes. */
wire_sizes builder_finish(builder *builder);

/* reading.c, writing.c */
void helper_read(bool is_parquet);
void helper_write(shim_output *output);

/* main.c.  A received message replaces what `into` held. */
void helper_send(wire_word word, const void *data, size_t length);
wire_word helper_receive(wire_bytes *into);

#endif
