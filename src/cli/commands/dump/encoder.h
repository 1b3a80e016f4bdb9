/*
 * encoder.h: the format of a dump's file, and how the server's rows get into that format.
 */
#ifndef HAUL_DUMP_ENCODER_H
#define HAUL_DUMP_ENCODER_H

#include "cli/db/table.h"

/* The wire: the form in which the server sends a dump's rows. */
typedef enum haul_dump_wire
{
    HAUL_DUMP_FINAL, /* the rows as they are to be written */
    HAUL_DUMP_TEXT,  /* COPY's text format, to be encoded here */
    HAUL_DUMP_BINARY /* COPY's binary format, likewise */
} haul_dump_wire;

/* The caller sets the fields down to `setup`, and zeroes the others. */
typedef struct haul_dump_encoder
{
    const haul_format *format;
    bool format_was_given;      /* by --format, which a load may then be expected to get too */
    const char *format_of_name; /* what the output's suffix says, or NULL */
    const char *table_label;    /* for warnings, in a dump of many tables; or NULL */
    bool escape_formulas;
    bool has_decimal_comma;
    bool has_keys;    /* each row on the wire starts with its key; see partition.h */
    haul_setup setup; /* the writer's options; haul_dump_encoder_open() adds the columns */

    void *writer; /* the state of the format's writer */
    haul_dump_wire wire;

    /* The reader of the wire's format, with its setup and state, unless the wire is final. */
    const haul_reader *reader;
    haul_setup wire_setup;
    void *wire_state;

    /* The text format's --null, if a value could be spelled the same; or NULL. */
    const char *ambiguous_null;

    /* What a load would not read back the same.  Any thread may set these. */
    _Atomic bool has_false_null;       /* some value is spelled as ambiguous_null */
    const char *_Atomic false_default; /* a column whose NULL reads as its default; or NULL */
} haul_dump_encoder;

/*
 * Opens the format's writer for the table's columns, and chooses the wire.  With escape_formulas,
 * this also changes those of the table's column names that start like a formula.
 */
void haul_dump_encoder_open(haul_dump_encoder *encoder, haul_table *table);

/* Whether the server has to turn a column into text before it sends the column in binary. */
bool haul_dump_encoder_wants_text(const haul_dump_encoder *encoder, size_t column);

/* Whether the wire is COPY's binary format, so that each COPY has a header and a trailer. */
bool haul_dump_wire_is_binary(const haul_dump_encoder *encoder);

/* The length of the first of some whole rows from the wire. */
size_t haul_dump_row_length(const haul_dump_encoder *encoder, const char *rows, size_t length);

/*
 * Encodes whole rows from the wire and appends them to `out`, and their ends as uint32_t to `ends`
 * unless that is NULL.  Any thread may call this, with a batch of its own for the columns of
 * wire_setup.  The rows may be changed.  Throws if the reader or the writer fails.
 */
void haul_dump_encode(haul_dump_encoder *encoder, haul_buffer *rows, haul_batch *fields,
                      haul_buffer *out, haul_buffer *ends);

/* Closes the writer, and warns of what a load would not read back the same. */
void haul_dump_encoder_close(haul_dump_encoder *encoder);

#endif
