/*
 * send.h: what the files of send/ share, and an overview of the folder.
 *
 * send/ moves the rows of an open row reader into COPY statements, and accounts for each row as
 * loaded, rejected or skipped.  It begins no transaction, and decides on no commit.
 *
 *     send_plan.c        chooses, for one input, the wire form and each column's conversion
 *       extension_types.c  tries the converters of extensions' types on the server
 *     dispatch.c         reads chunks, and hands them on in order
 *     encode.c           makes an encoded_chunk of each, with encode_cells.c
 *     connection_pool.c  gives each chunk to a sender, and watches for deadlocks between them
 *     sender.c           sends one connection's share of the rows, and commits all the shares
 *       bisect.c           finds the rows that the server refuses, helped by precheck.c
 *       copy_stream.c      speaks the COPY protocol; line_map.c leads from an error to a line
 *       account.c          counts rows, rejects the bad ones, and reports a refusal
 *
 * The load's own thread dispatches and commits, and helper threads encode.  Each sender runs on a
 * worker thread if there are several, and otherwise on the load's.
 *
 * There are two hazards.  A row may be counted or rejected only once no rollback to a savepoint can
 * take it back, or it would be counted twice.  And no connection commits before all have finished,
 * so one that waits for another's lock would wait for ever.
 */
#ifndef HAUL_SEND_SEND_H
#define HAUL_SEND_SEND_H

#include "cli/common/table_report.h"
#include "cli/db/copy_target.h"
#include "cli/db/destination.h"
#include "cli/rejects/rejects.h"

#include <stdatomic.h>

/* The form in which rows travel to the server. */
typedef enum haul_wire
{
    HAUL_WIRE_VERBATIM, /* the input's own bytes */
    HAUL_WIRE_BINARY,   /* converted here to COPY's binary format */
    HAUL_WIRE_TEXT,     /* written anew in COPY's text format */
    HAUL_WIRE_COUNT
} haul_wire;

/* Once the senders are drained, each row read is loaded, skipped, or counted by the rejects. */
typedef struct haul_send_counts
{
    _Atomic uint64_t read, loaded, skipped;
    _Atomic uint64_t sent[HAUL_WIRE_COUNT]; /* in statements that succeeded */
} haul_send_counts;

/*
 * A COPY with ON_CONFLICT.  Its rows are compared with each other, so this one statement must take
 * all the inputs.  The sender throws rather than end it early, and leaves it open after a bad row.
 *
 * Without options, the rows are taken to be new, and any number of plain statements may take them.
 */
typedef struct haul_upsert_statement
{
    const char *options; /* of COPY, as SQL; or NULL */
    bool as_text;        /* every chunk takes the text wire */

    /* The sender sets these. */
    bool has_begun;
    bool needs_text; /* it has thrown for a chunk that might have suited on the text wire */
} haul_upsert_statement;

/* What the plan of a load has decided about sending.  It holds for every input and connection. */
typedef struct haul_send_settings
{
    const haul_destination *destination; /* refreshed after each commit */
    const haul_copy_target *target;      /* the table that COPY writes to */
    bool is_indirect;                    /* the target is another table than the destination */
    bool saves_rejects;
    bool bisects;        /* rows go under savepoints, so that a refused one can be found */
    bool freezes;        /* COPY gets the FREEZE option */
    bool must_store_all; /* not even a trigger may drop a row */
    bool has_many_inputs;
    bool spreads; /* further connections go to the other nodes of a Citus cluster */
    haul_upsert_statement *upsert; /* or NULL */

    /* These describe the server's sessions. */
    bool has_extension;
    bool has_usual_zone_names; /* as in haul_value_settings */
    uint64_t verified_types;   /* a bit for each extension's type that may be converted here */

    /* All the senders report to these. */
    haul_send_counts *counts;
    haul_rejects *rejects;
    struct haul_step_totals *steps; /* or NULL; see steps.h */
    haul_table_figures *figures;    /* the table's, if the progress line is for many; or NULL */
} haul_send_settings;

#endif
