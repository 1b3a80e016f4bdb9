/*
 * program.h: pg_haul_arrow, the program that stands between Arrow's C interface and protocol.h.
 *
 * main.c gives up the process's privileges and then runs read.c or write.c.  Those move batches
 * between socket.c and shim.cc, which alone calls Apache Arrow.  On the way, builder.c copies the
 * values into the protocol's layout, and types.c translates the schema.
 *
 * The process has one thread, serves one statement and is then killed.  So a failure ends the
 * process through program_fail(), in place of returning an error, and what lasts for the statement
 * is never freed.
 */
#ifndef ARROW_PROGRAM_H
#define ARROW_PROGRAM_H

#include "../protocol.h"
#include "shim.h"

/* How Arrow stores a field's values, where the protocol has only one way. */
typedef enum storage
{
    STORAGE_USUAL,
    STORAGE_LARGE,     /* 64-bit offsets */
    STORAGE_VIEW,      /* string views */
    STORAGE_FIXED_LIST /* no offsets: list_size values each */
} storage;

/*
 * Collects a field's values in the protocol's layout.  The builders of a schema lie in one array,
 * each followed by its descendants, as arrow_fields do.
 */
typedef struct builder
{
    arrow_type type;
    const char *name;
    storage storage;
    size_t list_size;   /* for STORAGE_FIXED_LIST */
    size_t index_width; /* of a dictionary's indexes; 0 if there is no dictionary */

    size_t length;          /* in values */
    size_t validity_length; /* the values after these are not null */
    arrow_buffer validity;
    arrow_buffer offsets;
    arrow_buffer data;
} builder;

/* The builders of a whole schema, which hold some rows.  This is not a table of PostgreSQL's. */
typedef struct table
{
    builder *fields;
    size_t count;
    size_t rows;
} table;

/* socket.c: returns zeroed memory, or ends the process. */
void *program_allocate(size_t count, size_t size);

/* types.c: makes empty builders for Arrow's schema.  Their names point into the schema. */
table table_for(const struct ArrowSchema *schema);

/* types.c: fills in Arrow's schema for a struct of the `count` fields. */
void export_schema(const arrow_field *fields, size_t count, struct ArrowSchema *schema);

/* builder.c: empties the builders, which keep their memory.  Call it before the first append. */
void table_clear(table *table);

/* The bytes that the builders' buffers hold. */
size_t table_bytes(const table *table);

/*
 * Appends `count` rows of the batch, from row `from`.  Returns false, leaving the table fit only to
 * be cleared, if the table would pass `limit` bytes.
 */
bool table_append(table *table, const struct ArrowArray *batch, size_t from, size_t count,
                  size_t limit);

/* Completes the buffers and returns their sizes. */
arrow_sizes builder_finish(builder *builder);

/* read.c, write.c: each serves a whole statement. */
void program_read(bool is_parquet);
void program_write(const shim_output *output);

/* socket.c: sends one message, or exits if the plug-in has gone. */
void program_send(arrow_message_type type, const void *data, size_t length);

/* socket.c: receives one message, and returns its type.  The body replaces what `into` held. */
arrow_message_type program_receive(arrow_buffer *into);

#endif
