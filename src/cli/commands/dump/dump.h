/*
 * dump.h: the parts of "pg_haul dump".
 *
 * export.c starts a COPY on each connection, transfer.c moves their rows to the file in chunks, and
 * recode.c rewrites a chunk when the server cannot send it in its final form.  guard.c sees to
 * it that the file's start does not mislead a load.
 */
#ifndef HAUL_DUMP_H
#define HAUL_DUMP_H

#include "cli/common/interrupt.h"
#include "cli/common/atomic_file.h"
#include "cli/db/table.h"
#include "core/io/compress.h"

/* What the server sends. */
typedef enum haul_dump_wire
{
    HAUL_DUMP_FINAL, /* the rows as they are to be written */
    HAUL_DUMP_TEXT,
    HAUL_DUMP_BINARY
} haul_dump_wire;

typedef struct haul_dump
{
    haul_login login;
    const char *table_name; /* one of these two is NULL */
    const char *query;
    int64_t jobs;
    bool row_security;
    bool escape_formulas;

    PGconn *connections[HAUL_MAX_CONNECTIONS];
    size_t connection_count;
    haul_relation relation;
    haul_table table;
    bool lacks_columns;   /* the table has others, which the user may not read */
    uint64_t blocks;      /* of the table, or of its longest partition */
    double expected_rows; /* the planner's estimate, or less than 1 */

    const haul_format *format;
    bool format_was_given;      /* by --format, which a load may then be expected to get too */
    const char *format_of_name; /* what the output's suffix says, or NULL */
    haul_compression compression;
    haul_setup setup;
    void *writer;
    haul_dump_wire wire;

    /* The reader of the wire's format, unless that is final. */
    const haul_reader *reader;
    haul_setup wire_setup;
    void *wire_state;

    /* The text format's --null, which has no quotes to tell a like value from it; or NULL. */
    const char *bare_null;
    _Atomic bool has_false_null;

    /* A column of JSON with a default, whose NULL a format of keys has written as no key; or NULL.
     */
    const char *_Atomic false_default;

    uint64_t rows;
    uint64_t bytes;
} haul_dump;

/* Connects, takes the snapshot, and describes the columns. */
void haul_export_begin(haul_dump *dump);

/* Once the wire is chosen: starts a COPY of a share of the rows on each connection. */
void haul_export_start(haul_dump *dump);

/* Opens the writer and chooses the wire. */
void haul_recode_open(haul_dump *dump);

/* Whether the server has to turn a column into text before it sends it in binary. */
bool haul_recode_wants_text(const haul_dump *dump, size_t column);

/* Appends the encoding of whole rows from the wire to out, or dies.  Any thread. */
void haul_recode(haul_dump *dump, const haul_buffer *rows, haul_batch *batch, haul_buffer *out);

/* After the rows: warns of those that a load would not read back the same. */
void haul_recode_warn(const haul_dump *dump);

/* Respells the start of the file, if need be, so that a load detects it rightly. */
void haul_guard_start(const haul_dump *dump, haul_buffer *start, bool is_whole);

/* Before connecting: begins a compressed file, so that any failure leaves a truncated one. */
void haul_transfer_begin(const haul_dump *dump, haul_output *output);

/* Writes the rest of the file, and sets rows and bytes. */
void haul_transfer(haul_dump *dump, haul_output *output);

#endif
