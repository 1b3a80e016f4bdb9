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

#include "cli/input/file_name.h"
#include "cli/input/file_options.h"
#include "cli/input/row_reader.h"
#include "core/io/compress.h"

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

#define haul_file_option_table haul_file_flags
typedef haul_column_list haul_target;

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

#endif
