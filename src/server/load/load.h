/*
 * load.h: the state of one COPY FROM, and the stages that a row passes on the main thread.
 *
 *   load.c       admits the statement, opens and closes everything
 *   plan.c       tells the core about the columns and the table
 *   consume.c    takes the drafted chunks in order, and sends each row on:
 *     handback.c   a row that the format did not take, to the server's parser
 *     complete.c   a row with gaps or defaults, to have them filled
 *     insert.c     a whole row: WHERE, routing, triggers and constraints
 *     target.c     a row that is to be stored: onto pages or through slots, as route.c says
 *
 * Rows that need none of this go from the draft straight to the store.
 */
#ifndef HAUL_LOAD_H
#define HAUL_LOAD_H

#include "executor/execPartition.h"

#include "server/compat_load.h"
#include "server/load/index.h"
#include "server/load/intake.h"
#include "server/load/store.h"
#include "server/session.h"

/* A default that has to be evaluated for each row. */
typedef struct haul_late_default
{
    int attribute;
    ExprState *expression;
    bool has_place; /* drafted tuples hold zeros for it, to be overwritten */
    haul_step *step;
} haul_late_default;

/* The statement's steps that are not a table's.  Each is NULL if there is none, or none yet. */
typedef struct haul_load_steps
{
    haul_step *parse;
    haul_step *server_parser;
    haul_step *convert;
    haul_step *filter;
    haul_step *route;
} haul_load_steps;

/* What the main thread keeps for the values of one of the input's columns. */
typedef struct haul_column_state
{
    int attribute;
    const char *name;
    int32 typmod;
    bool is_plain_text; /* a gap's text goes to the input function as it is */
    void *domain_cache;

    /* Each from its first use on. */
    haul_step *convert_step;
    haul_step *check_step;
    haul_step *default_step;
} haul_column_state;

/* What the server's parser is being given to read. */
typedef struct haul_feed
{
    const char *next;
    size_t left;
    size_t resume; /* where in the chunk that ends */
    uint64 total;
    enum
    {
        HAUL_FEED_ROWS,   /* if it asks for more, it gets all the rest */
        HAUL_FEED_FENCED, /* if it asks for more, it gets an end of file */
        HAUL_FEED_REST,
        HAUL_FEED_SOURCE, /* the rest, straight from the source */
        HAUL_FEED_BYTES,  /* the same, but no more than it insists on */
        HAUL_FEED_ENDED
    } mode;
} haul_feed;

/* A row on its way into a table. */
typedef struct haul_row
{
    TupleTableSlot *slot;
    const char *packed; /* the slot's tuple, if it can be stored as it is; or NULL */
    size_t input_length;
} haul_row;

typedef struct haul_load_state
{
    haul_statement *statement;
    Relation table;
    Node *where;
    MemoryContext memory;
    haul_load_steps steps;
    struct haul_load_state *outer; /* the load within which this one runs, or NULL */

    /* The server's parser, whose fields also make the context of errors. */
    CopyFromState parser;
    CopyFromState opener; /* of the file or program; the parser, unless that is binary */
    haul_feed feed;
    const char *line_text; /* of the current row, if it is not in the parser's line_buf */
    size_t line_length;    /* with its line end */
    haul_skipping skipping;
    uint64 skipped;

    haul_input input;
    haul_reader reader;
    void *reader_state; /* NULL if only the server's parser can read this input */
    haul_setup setup;
    haul_draft_plan plan;
    haul_session session; /* as the plan has it */
    size_t chunk_bytes;
    haul_intake intake;
    haul_job *job;
    uint64 first_line; /* what the lines of that job count from */
    uint64 bytes_seen;
    uint64 bytes_drafted;
    bool large;           /* past pg_haul.min_bytes, or known to go past it */
    bool bulky;           /* large, or with rows that take many pages for all that */
    bool keeps_order;     /* neither yet, but more is coming: rows must not go back to fill gaps */
    bool converts_little; /* a chunk has left most of its values to the server */
    bool ended;           /* the data has, whatever is left of the input */

    /* Completing. */
    haul_late_default *late_defaults;
    int late_default_count;
    ExprState **column_defaults; /* by attribute, for a format's DEFAULT cells */
    haul_column_state *columns;
    bool has_checked_column;
    ExprContext *row_context; /* its memory lasts for one row */
    TupleTableSlot *draft_slot;
    TupleTableSlot *values_slot;
    NullableDatum *gap_values; /* for one row's gaps */
    HeapTupleData draft_tuple;
    size_t draft_tuple_room;

    /* Inserting. */
    EState *estate;
    ModifyTableState *modify;
    ResultRelInfo *root;
    PartitionTupleRouting *routing;
    ExprState *filter;
    uint64 excluded;
    int options;               /* TABLE_INSERT_* */
    const char *one_at_a_time; /* what may look at the table between rows; or NULL */
    bool has_volatile_default; /* so that stock COPY inserts row by row, harmless or not */
    bool checks_every_row;     /* no row can go from the draft straight to the store */
    struct haul_targets *targets;
} haul_load_state;

static inline size_t
haul_newline_length(haul_newline newline)
{
    return newline == HAUL_NEWLINE_CRLF ? 2 : 1;
}

/* Whether a trigger has changed the time zone, say, so that rows must go to the server's parser. */
static inline bool
haul_conversion_is_stale(const haul_load_state *load)
{
    return load->statement->builtin && haul_session_has_changed(&load->session);
}

/* plan.c */
void haul_plan_load(haul_load_state *load);
void haul_plan_tuples(haul_load_state *load);

/* consume.c */
void haul_consume_input(haul_load_state *load);

/* Counts a row that ON_ERROR skips, and raises the error if that is one too many. */
void haul_count_skipped(haul_load_state *load);

/* handback.c */
void haul_feed_enter(haul_load_state *load);
void haul_feed_leave(const haul_load_state *load);
CopyFromState haul_begin_fed_parser(haul_load_state *load);
void haul_feed_parser(haul_load_state *load);
void haul_hand_back_header(haul_load_state *load);
void haul_hand_back_row(haul_load_state *load, size_t row);
void haul_hand_back_rest(haul_load_state *load);

/* complete.c: takes a row of the current job from its draft to its table. */
void haul_complete_row(haul_load_state *load, size_t number, size_t *next_gap);

/* insert.c */
void haul_insert_begin(haul_load_state *load);
void haul_insert_row(haul_load_state *load, haul_row row);
void haul_insert_end(haul_load_state *load);

#endif
