/*
 * row_reader.h: the one interface through which the rows of a load come, and an overview of input/.
 *
 * A row reader gives out chunks of whole rows, and turns a chunk into batches of cells that
 * PostgreSQL can read.  file_reader.c implements it for files, and remote_reader.c for a table on
 * another server.  A consumer does this:
 *
 *     haul_row_reader_announce()
 *     for each chunk from haul_row_reader_next_chunk():              the main thread
 *         haul_row_reader_walk(), then routine->rows() to its end    any thread
 *     routine->finish(), haul_row_reader_close()
 *
 * A file is read as its haul_file_profile (file_profile.h) says.  detect/ makes the profile, and
 * a reader never changes it.  The bytes pass through these files:
 *
 *     location.c      a file, standard input or a pipe
 *     input_file.c    records a pipe for detection, and stacks the next three as they are needed
 *       (the core)    decompresses, in the last pass on a thread of its own
 *       transcode.c   converts to UTF-8
 *       lines.c       drops title, header and footer, and applies normalize_csv.c
 *
 * file_rows.c has the format's reader parse the result.  check_rows.c then checks each batch, with
 * blank.c, footer.c and suspect.c, and normalize_values.c rewrites NULLs, numbers and dates.
 * key_map.c answers a format such as JSON Lines, whose rows name their own values.
 *
 * The hazard is a silent misreading.  A profile comes from the start of a file, so each row is
 * checked against it: a value with two meanings makes a bad row, and a row that is only suspect is
 * loaded with a warning.  Bad rows must be restored to the file's own bytes, so each rewriting of
 * the text has an inverse, and none changes the number of lines.
 */
#ifndef HAUL_INPUT_ROW_READER_H
#define HAUL_INPUT_ROW_READER_H

#include "cli/common/text.h"
#include "core/read/chunker.h"
#include "core/read/rows.h"

/* The columns that COPY could fill: in table order, without dropped and generated ones. */
typedef struct haul_column_list
{
    const haul_column *columns;
    const bool *not_null; /* or NULL */
    size_t count;
    const bool *key;              /* the columns that a merge needs from the file, or NULL */
    const bool *numbered;         /* the columns that a sequence fills by default, or NULL */
    const char *const *generated; /* the names of the generated columns */
    size_t generated_count;

    /* The columns that --set or a folder's name fills, which a file need not have; or NULL. */
    const bool *supplied;

    /* The names of the fields that --set reads, which need no column; or NULL. */
    const struct haul_name_index *read;
} haul_column_list;

/* Whether --set reads the field of that name, which may be NULL. */
bool haul_field_is_read(const haul_column_list *target, const char *name);

/* Whether a file without names is expected to have a field for that column. */
bool haul_column_has_position(const haul_column_list *target, size_t column);

/* What follows the rows of a batch. */
typedef enum haul_rows_end
{
    HAUL_ROWS_GOOD,       /* the batch is full, or the chunk is used up */
    HAUL_ROWS_THEN_BLANK, /* the row after the batch's is to be counted as skipped */
    HAUL_ROWS_THEN_BAD    /* the row after the batch's is bad */
} haul_rows_end;

/* Why a row is bad although the batch has its cells, as when its expression of --set has failed. */
typedef struct haul_row_fault
{
    const char *message; /* NULL for a good row */
    const char *state;   /* the SQLSTATE, or NULL */
    int field;           /* or HAUL_NO_COLUMN */
} haul_row_fault;

/* What routine->rows() says about a batch besides its cells. */
typedef struct haul_rows_report
{
    bool changed;     /* some cell no longer says what the chunk's bytes do */
    haul_error error; /* for a bad row; any kind but HAUL_ERROR_DATA is fatal */
    int field;        /* the field of a bad value, which the message quotes; or HAUL_NO_COLUMN */

    /* For each row of the batch, how many blank lines were left out at its end; or NULL. */
    const uint32_t *blanks_after;

    const haul_row_fault *faults; /* one for each row of the batch; or NULL */
} haul_rows_report;

/* What a file of an input's rejected rows needs, to be read as the input was.  All from malloc. */
typedef struct haul_reject_format
{
    haul_buffer heading; /* what the file must start with; its data is never NULL */
    char *layout;        /* equal for inputs with one heading whose rows can share a file */
    char *options;       /* for the file of reasons; see haul_record_options() */
    char *spellings;     /* likewise, see haul_record_spellings(); or NULL */
} haul_reject_format;

typedef struct haul_row_reader haul_row_reader;

typedef struct haul_row_reader_routine
{
    /*
     * Parses the walk's next rows into the batch as haul_next_rows() does, with NULLs, dates and
     * numbers as PostgreSQL reads them, and fills in *report.  If a blank or bad row follows the
     * batch, that row ends at row_end[batch->rows] and row_line[batch->rows], and the walk goes on
     * after it.  Several threads may call this at once, on different chunks.
     */
    haul_rows_end (*rows)(haul_row_reader *reader, haul_row_walk *walk, haul_batch *batch,
                          haul_rows_report *report);

    /* Appends a row of a chunk as the input had it.  False without memory.  Any thread. */
    bool (*restore)(const haul_row_reader *reader, const char *row, size_t length,
                    haul_buffer *out);

    /*
     * Fills in a zeroed reject format and appends to its layout, for haul_row_reader_rejects().
     * NULL, or false, if rejected rows are CSV as COPY writes it.
     */
    bool (*describe_rejects)(const haul_row_reader *reader, haul_reject_format *format,
                             haul_buffer *layout);

    /* Sets how many bytes of the input are read, and its size or else 0.  Any thread. */
    void (*progress)(const haul_row_reader *reader, uint64_t *done, uint64_t *total);

    /* Prints the notes and warnings that are known before the first row. */
    void (*warn)(haul_row_reader *reader);

    /*
     * Call this after the last row, with the number of rows that arrived.  Warns of what only the
     * rows could show, and throws if the input knows that rows are missing.  Returns the number of
     * title and footer lines that were left out of the chunks.
     */
    uint64_t (*finish)(haul_row_reader *reader, uint64_t rows);

    /* Releases what the implementation holds beyond the haul_row_reader.  Never throws. */
    void (*close)(haul_row_reader *reader);

    /*
     * As rows(), but dates, numbers and empty strings stay as the input wrote them.  From the same
     * place, it gives at least the rows that rows() does.  NULL if rows() rewrites no such value.
     */
    void (*rows_as_written)(haul_row_reader *reader, haul_row_walk *walk, haul_batch *batch);

    /* Stands in for haul_row_reader_next_chunk() in a reader that wraps another; or else NULL. */
    bool (*next_chunk)(haul_row_reader *reader, haul_piece *piece, size_t chunk_bytes, bool wait);
} haul_row_reader_routine;

struct haul_row_reader
{
    const haul_row_reader_routine *routine;
    haul_row_reader *inner; /* the reader that this one wraps and adds fields to; or NULL */
    const char *name;       /* for messages */
    const char *summary;    /* how the input is read, as one line */
    const haul_format *format;

    /*
     * What the format's reader was opened with.  setup.columns has one entry for each field, and so
     * must a batch; setup.options are also valid as COPY's.  A format may set the columns' forms as
     * late as the first chunk.
     */
    haul_setup setup;
    const int *column_of; /* each field's index in the column list, or HAUL_NO_COLUMN */

    /* Each field's name in the input, and after --columns.  An array or an entry may be NULL. */
    const char *const *written_names, *const *field_names;

    /* If not NULL: each field's name where rejected rows are saved as CSV, or NULL to leave it out.
     */
    const char *const *saved_names;

    /* The KEY=VALUE/ folders whose values a rejected row lacks, for its record; or NULL. */
    const char *folders;

    /*
     * Every field is loaded, and COPY with format->name and setup.options reads the chunks as this
     * reader does.  A chunk may then go to the server as it is, provided that routine->rows() finds
     * all of it good and unchanged.
     */
    bool verbatim;
    bool counts_lines;     /* messages name a "line", and otherwise a "row" */
    uint64_t lines_before; /* line n of the chunks is line lines_before + n of the input */

    /* If rows are numbered in place of lines, as a JSON array's are: their lines; or else NULL. */
    struct haul_row_lines *row_lines;

    /* Where dates are kept as written, or NULL.  The consumer sets this; see requote.h. */
    struct haul_date_log *date_log;

    /*
     * Holds the format's open reader; see haul_row_reader_start().  Through
     * haul_row_reader_chunker(), the consumer may read its `preamble` once there is a chunk, its
     * `error` after a failure, and its `longest_row`.
     */
    haul_chunker chunker;
    size_t (*valid_text)(const char *data, size_t length); /* checks the encoding, or NULL */
};

/*
 * For an implementation, which allocates the reader and its setup.columns with malloc: opens the
 * format's reader on a source, or throws.  Only a format that fetches needs the stream.
 */
void haul_row_reader_start(haul_row_reader *reader, haul_source *source, haul_stream *stream,
                           size_t longest_row);

/* The chunker that cuts the reader's chunks. */
haul_inline haul_chunker *
haul_row_reader_chunker(haul_row_reader *reader)
{
    return reader->inner != NULL ? &reader->inner->chunker : &reader->chunker;
}

/* Prints how the input is read, with its notes and warnings. */
void haul_row_reader_announce(haul_row_reader *reader);

/*
 * As haul_chunker_next(), for chunks of about that many bytes; a format that fetches chooses its
 * own.  Returns false only if `wait` is not set and no whole row has arrived.
 */
bool haul_row_reader_next_chunk(haul_row_reader *reader, haul_piece *piece, size_t chunk_bytes,
                                bool wait);

/* A walk from the start of a chunk, for routine->rows().  Any thread. */
haul_row_walk haul_row_reader_walk(const haul_row_reader *reader, const haul_chunk *chunk);

/*
 * Whether a chunk holds each row's own bytes.  The rows of a format that fetches, such as Parquet,
 * have none, so the consumer saves a rejected one as CSV.
 */
haul_inline bool
haul_row_reader_has_row_bytes(const haul_row_reader *reader)
{
    return reader->format->reader->fetch == NULL;
}

/* Whether a cell may ask for its column's default, as a key that a JSON object lacks does. */
bool haul_row_reader_may_default(const haul_row_reader *reader);

/* A field's name where rejected rows are saved as CSV, or NULL if it is left out there. */
const char *haul_row_reader_saved_name(const haul_row_reader *reader, const haul_column *columns,
                                       size_t field);

/* Describes a file of the reader's rejected rows.  `columns` are those that column_of indexes. */
haul_reject_format haul_row_reader_rejects(const haul_row_reader *reader,
                                           const haul_column *columns);

/* Closes a haul_row_reader, which may be NULL.  The type suits haul_resource_remember(). */
void haul_row_reader_close(void *self);

#endif
