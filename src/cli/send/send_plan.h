/*
 * send_plan.h: one open input, and the plan for sending its rows.
 */
#ifndef HAUL_SEND_SEND_PLAN_H
#define HAUL_SEND_SEND_PLAN_H

#include "cli/rejects/rejects.h"
#include "core/value/value.h"

/* The field of a column that pg_haul adds for the stage; see stage.h. */
enum
{
    HAUL_FIELD_PLACE = -1,
    HAUL_FIELD_ABSENT = -2,
    HAUL_FIELD_SAVED = -3
};

/* What a column's cells need in order to travel in binary. */
typedef enum haul_conversion
{
    HAUL_CONVERT_NOTHING, /* they are in binary form already */
    HAUL_CONVERT_CHECK,   /* the type's binary form is its text, and it may be too long */
    HAUL_CONVERT_VALUE,
    HAUL_CONVERT_IMPOSSIBLE
} haul_conversion;

/* One column of the COPY statement. */
typedef struct haul_strand
{
    int field;  /* of the input */
    int column; /* of the table, or HAUL_NO_COLUMN */
    const char *name, *sql_name, *type_name;
    bool has_default;
    haul_form form;
    haul_conversion conversion;
    bool screened;      /* the server is asked beforehand about values that do not convert */
    haul_codec codec;   /* as the server reads it */
    haul_codec printer; /* for making text of other forms; it leaves ranges to the server */
    haul_codec element;
} haul_strand;

typedef struct haul_feed
{
    haul_load *load;
    haul_input *input;
    bool may_default; /* the format can leave a column to its default */
    bool is_remote;   /* the input is another server's, and not one of sniff.h's */
    const haul_origin *origin;

    haul_strand *strands;
    size_t strand_count;
    size_t loaded_count; /* the strands that come from fields, which are the first */

    /* The rest is set by haul_feed_plan(). */
    haul_wire wire;     /* the best one */
    haul_wire fallback; /* for a parcel that cannot have that; text is the last resort */
    const char *copy_sql[HAUL_WIRE_COUNT];
    const char *verbatim_header; /* a line that goes before verbatim rows, or "" */
    bool verbatim_is_binary;
    bool spells_rejects; /* rows have no bytes of their own, so rejects are saved as CSV */

    /* Stands for a column's default in text.  Before PostgreSQL 16 the lane must act on it. */
    char default_marker[32 + HAUL_PADDING];
    bool server_takes_marker;

    haul_value_settings reading, printing;
    haul_setup wire_setup, spelling_setup;
    void *writers[HAUL_WIRE_COUNT];
    void *speller;

    /* Changing the wire starts a new statement, so a fallback lasts for a while. */
    _Atomic uint64_t fallback_until, fallback_length;
} haul_feed;

/* The table, as an input is to be opened against it. */
haul_target haul_feed_target(const haul_load *load);

haul_feed *haul_feed_create(haul_load *load, haul_input *input, bool is_remote);
void haul_feed_free(haul_feed *feed);

/* Once the input has ended: warns of the columns and keys that only its rows could tell of. */
void haul_feed_warn(const haul_feed *feed);

/* Once the first chunk is read, which settles the columns' forms and the line ends. */
void haul_feed_plan(haul_feed *feed, haul_newline newline);

/* As haul_input_walk() and haul_input_rows(), for any input.  Any thread, as is the next. */
haul_row_walk haul_feed_walk(const haul_feed *feed, const haul_chunk *chunk);
haul_rows_end haul_feed_rows(const haul_feed *feed, haul_row_walk *walk, haul_batch *batch,
                             haul_rows_report *report);

/* Appends a row as a file of rejects must have it. */
void haul_feed_restore(const haul_feed *feed, const char *row, size_t length, haul_buffer *out);

#endif
