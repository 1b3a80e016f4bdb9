/*
 * sniff.h: understands an input file, and presents it as clean rows for the core's readers.
 *
 * haul_input_open() works out everything about a file.  After that its caller hands source, reader
 * and state to a haul_chunker (or, if the reader has fetch(), hands it stream), and walks each
 * chunk with haul_input_rows().  Whatever the start of the file suggested is checked again on
 * every row: a value that could be read in two ways is a bad row, never a guess.
 */
#ifndef HAUL_SNIFF_H
#define HAUL_SNIFF_H

#include "core/io/compress.h"
#include "core/read/rows.h"

/* Why a file or an option was refused.  Unlike a haul_error, it has room to list columns. */
typedef struct haul_problem
{
    haul_error_kind kind; /* HAUL_ERROR_OPTION is a fault in the command line */
    const char *file;     /* the input's name, for messages */
    uint64_t line;        /* or 0 */
    char message[1024];   /* without the file's name, and with any strerror() text */
    char hint[1024];      /* or empty */
} haul_problem;

/* Ends the command with "FILE, line N: message", the hint, and the status that suits the kind. */
_Noreturn void haul_problem_die(const haul_problem *problem);

/* ---- Options ---- */

#define HAUL_MAX_NULLS 16
#define HAUL_MAX_FORMAT_OPTIONS 16
#define HAUL_MAX_FIELDS 1600

typedef enum haul_choice
{
    HAUL_DETECT,
    HAUL_YES,
    HAUL_NO
} haul_choice;

typedef enum haul_date_order
{
    HAUL_ORDER_UNKNOWN,
    HAUL_ORDER_DMY,
    HAUL_ORDER_MDY,
    HAUL_ORDER_YMD
} haul_date_order;

/* Zeroed, it means "detect everything".  It keeps pointers to the strings that it is given. */
typedef struct haul_file_options
{
    const char *format;
    const char *encoding;
    const char *columns;
    char delimiter, quote, escape, decimal;
    bool no_quote, strict, strip_nul, pad_short_rows, skip_given, footer_given;
    haul_choice header, skip_blank;
    haul_date_order date_order;
    uint64_t skip, skip_footer;
    size_t max_row_bytes;
    const char *nulls[HAUL_MAX_NULLS];
    size_t null_count;
    const char *types[HAUL_MAX_FIELDS]; /* COLUMN=TYPE */
    size_t type_count;
    const char *format_options[HAUL_MAX_FORMAT_OPTIONS]; /* NAME=VALUE */
    size_t format_option_count;
} haul_file_options;

typedef struct haul_file_option
{
    const char *name;     /* the long option, without dashes */
    const char *argument; /* its name in --help, or NULL if it takes none */
    const char *help;
    const char *(*set)(haul_file_options *options, const char *value); /* NULL, or what is valid */
} haul_file_option;

/* The options that load and sniff share, ending with a NULL name. */
extern const haul_file_option haul_file_option_table[];

/* Reads the value of an option such as --delimiter.  Returns NULL, or what is valid. */
const char *haul_parse_character(const char *value, char *character);

/* Splits the value of --format-option.  The name is from malloc. */
haul_option haul_parse_format_option(const char *given);

/* The format that a file's name suggests, as --format would name it; or NULL. */
const char *haul_format_of_name(const char *path);

/* ---- Opening ---- */

/* The columns that COPY could fill: in table order, without dropped and generated ones. */
typedef struct haul_target
{
    const haul_column *columns;
    const bool *not_null;
    size_t count;
    const bool *key;              /* the columns that a merge needs from the file, or NULL */
    const bool *numbered;         /* the columns that a sequence fills by default, or NULL */
    const char *const *generated; /* the names of the generated columns */
    size_t generated_count;
} haul_target;

#define HAUL_NO_COLUMN (-1)

typedef struct haul_input
{
    const char *name; /* for messages */
    const haul_format *format;
    haul_compression compression;

    /*
     * The rows in UTF-8.  Text and CSV come with LF line ends and without mark, title, header and
     * footer; line n of the source is line lines_before + n of the file.
     */
    haul_source *source;
    haul_stream *stream;
    uint64_t lines_before;
    size_t longest_row;

    /*
     * The open reader.  setup.columns has one entry for each field of the file, and so must a
     * batch; setup.options are also valid as COPY's.  column_of[field] is the field's index in the
     * target, or HAUL_NO_COLUMN if it is not loaded.
     */
    const haul_reader *reader;
    void *state;
    haul_setup setup;
    int *column_of;

    /*
     * Every field is loaded, and COPY with format->name and setup.options reads the source's bytes
     * as the reader does.  A chunk may then go to the server as it is, provided that
     * haul_input_rows() finds all of it good and unchanged.
     */
    bool verbatim;

    /* What was detected, as one line, and anything else that the user should be told. */
    const char *summary;
    const char **notes;
    size_t note_count;

    struct haul_findings *findings; /* private */
} haul_input;

/*
 * Opens a file, or standard input for "-", to be loaded into target.  NULL on failure.  If the
 * start of the file leaves a date order or a decimal mark open, this reads on until it is settled,
 * keeping a pipe's bytes in a temporary file.
 */
haul_input *haul_input_open(const char *path, const haul_file_options *options,
                            const haul_target *target, haul_problem *problem);
void haul_input_close(haul_input *input);

/* Bytes of the file as saved that have been read, and its size or 0.  Any thread. */
void haul_input_progress(const haul_input *input, uint64_t *done, uint64_t *total);

/* Title and footer lines that the source left out; final once it has ended. */
uint64_t haul_input_lines_skipped(const haul_input *input);

/*
 * Warns of the guesses made since the last call.  Call it once the input is open, and again once
 * it has ended, since some guesses are made row by row.
 */
void haul_input_warn(const haul_input *input);

/* ---- Rows ---- */

typedef enum haul_rows_end
{
    HAUL_ROWS_GOOD,       /* the batch is full, or the chunk is used up */
    HAUL_ROWS_THEN_BLANK, /* the row after the batch's is to be counted as skipped */
    HAUL_ROWS_THEN_BAD    /* the row after the batch's is bad */
} haul_rows_end;

typedef struct haul_rows_report
{
    bool changed;     /* some cell no longer says what the chunk's bytes do */
    haul_error error; /* for a bad row; any kind but HAUL_ERROR_DATA is fatal */
    int field;        /* the bad value's, or HAUL_NO_COLUMN; the message quotes the value */

    /* For each row of the batch, how many blank lines were left out at its end; or NULL. */
    const uint32_t *blanks_after;
} haul_rows_report;

haul_row_walk haul_input_walk(const haul_input *input, const haul_chunk *chunk);

/*
 * As haul_next_rows(), with NULLs, dates and numbers respelled as PostgreSQL reads them.  A blank
 * or bad row ends at row_end[rows] and row_line[rows], and the walk goes on after it.  Any thread.
 */
haul_rows_end haul_input_rows(const haul_input *input, haul_row_walk *walk, haul_batch *batch,
                              haul_rows_report *report);

/*
 * For a file of rejected rows that loads like the original: these append the file's mark and
 * header, and a row of the source in the file's own encoding and line end.  False without memory.
 */
bool haul_input_heading(const haul_input *input, haul_buffer *out);
bool haul_input_restore(const haul_input *input, const char *row, size_t length, haul_buffer *out);

/* ---- Creating a table ---- */

typedef struct haul_design haul_design;

/*
 * Reads all of every file, and chooses columns that lose nothing.  NULL on failure.  Create the
 * table, then open each file against it in the usual way: a pipe's bytes are kept for that.  With
 * tolerant (bad rows will be set aside), rows that cannot be parsed are passed over.
 */
haul_design *haul_design_table(const char *const *paths, size_t path_count,
                               const haul_file_options *options, bool tolerant,
                               haul_problem *problem);
void haul_design_free(haul_design *design);

/* As haul_input_open() on paths[index], with the fields matched as the design has them. */
haul_input *haul_design_open(haul_design *design, size_t index, const haul_target *target,
                             haul_problem *problem);

/* What the user should be told, such as the line that widened a column; NULL past the last. */
const char *haul_design_note(const haul_design *design, size_t index);

/* The CREATE TABLE statement, which the design owns.  table is already quoted. */
const char *haul_design_sql(haul_design *design, const char *table);

/* The unquoted table name that a file's name suggests; false for standard input. */
bool haul_table_name_for(const char *path, char name[64]);

#endif
