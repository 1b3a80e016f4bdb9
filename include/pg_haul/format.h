/*
 * format.h: the interface between pg_haul and a COPY format.
 *
 * A format turns bytes into batches of cells, or batches of cells into bytes.  The host (the
 * extension or the pg_haul command) does everything else: input and output, compression,
 * encodings, type conversion, threads and storage.  A plug-in is one shared library that defines
 * haul_format_entry() and needs no other header, and no symbol, of pg_haul or PostgreSQL.
 *
 * Most calls arrive on helper threads.  A format therefore never calls PostgreSQL, prints, exits
 * or depends on the locale, and it reports a problem by filling in a haul_error.
 */
#ifndef PG_HAUL_FORMAT_H
#define PG_HAUL_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions only add to the end of the structs that are passed by pointer. */
#define HAUL_FORMAT_VERSION 1

/*
 * Every input chunk, cell, arena block and buffer is followed by this many readable bytes of no
 * particular value (writable too, for arenas and buffers), so code may work in whole vectors.
 */
#define HAUL_PADDING 64

/* ---- Errors ---- */

typedef enum haul_error_kind
{
    HAUL_ERROR_NONE,
    HAUL_ERROR_DATA,        /* the input is malformed, or a value cannot be represented */
    HAUL_ERROR_OPTION,      /* an option's value is not valid */
    HAUL_ERROR_UNSUPPORTED, /* valid, but not something that this format can do */
    HAUL_ERROR_IO,
    HAUL_ERROR_MEMORY,
    HAUL_ERROR_END_MARKER /* the row is not data but ends it, as \. does in text */
} haul_error_kind;

typedef struct haul_error
{
    haul_error_kind kind;
    int system_errno; /* for HAUL_ERROR_IO, or 0 */
    char message[256];
    char hint[256]; /* what to do about it, or empty */
} haul_error;

/* ---- Memory ---- */

/* A growing byte string that the host owns. */
typedef struct haul_buffer
{
    char *data;
    size_t length;
    size_t capacity;
} haul_buffer;

/* Scratch memory that lives as long as the current batch.  See haul_arena_reserve(). */
typedef struct haul_arena
{
    char *next;
    char *end;
    char *(*grow)(struct haul_arena *arena, size_t size);
    struct haul_arena_block *blocks; /* the host's */
} haul_arena;

/*
 * Returns room for size bytes, or NULL when memory runs out.  The room is handed out again unless
 * the caller moves arena->next past the part that it keeps.
 */
static inline char *
haul_arena_reserve(haul_arena *arena, size_t size)
{
    return (size_t) (arena->end - arena->next) > size ? arena->next : arena->grow(arena, size);
}

/* Returns size bytes that are aligned for any field and stay taken, or NULL. */
static inline void *
haul_arena_take(haul_arena *arena, size_t size)
{
    char *room = haul_arena_reserve(arena, size + sizeof(uint64_t));

    if (room == NULL)
        return NULL;
    room += -(uintptr_t) room % sizeof(uint64_t);
    arena->next = room + size;
    return room;
}

/* ---- Columns, cells and batches ---- */

/* The types that a format can tell apart.  A domain appears as its base type. */
typedef enum haul_type
{
    HAUL_TYPE_OTHER,
    HAUL_TYPE_BOOL,
    HAUL_TYPE_INT2,
    HAUL_TYPE_INT4,
    HAUL_TYPE_INT8,
    HAUL_TYPE_FLOAT4,
    HAUL_TYPE_FLOAT8,
    HAUL_TYPE_NUMERIC,
    HAUL_TYPE_DATE,
    HAUL_TYPE_TIME,
    HAUL_TYPE_TIMESTAMP,
    HAUL_TYPE_TIMESTAMPTZ,
    HAUL_TYPE_INTERVAL,
    HAUL_TYPE_UUID,
    HAUL_TYPE_TEXT,
    HAUL_TYPE_VARCHAR,
    HAUL_TYPE_BPCHAR,
    HAUL_TYPE_BYTEA,
    HAUL_TYPE_JSON,
    HAUL_TYPE_JSONB,
    HAUL_TYPE_INET,
    HAUL_TYPE_ENUM,
    HAUL_TYPE_ARRAY
} haul_type;

/* How a column's cells hold their values.  The format chooses, for each column. */
typedef enum haul_form
{
    /* data and length hold what the type's input or output function takes or gives. */
    HAUL_FORM_TEXT,
    /* data and length hold what the type's receive or send function takes or gives. */
    HAUL_FORM_BINARY,
    /*
     * word holds a bool (0 or 1), an integer, a date (days from 2000-01-01), a time or timestamp
     * (microseconds from midnight or from 2000-01-01); real holds a float of either width.  The
     * infinities of dates and timestamps are INT64_MIN and INT64_MAX.  When reading, a numeric may
     * come as word / 10^length, and the host checks every range.  No other type has this form.
     */
    HAUL_FORM_WORD
} haul_form;

typedef enum haul_cell_state
{
    HAUL_CELL_VALUE, /* a value in the column's form */
    HAUL_CELL_NULL,
    HAUL_CELL_DEFAULT, /* reading only: the column's default, or NULL if it has none */
    HAUL_CELL_STORED   /* the host's own; a format never sees or sets it */
} haul_cell_state;

typedef struct haul_cell
{
    union
    {
        const char *data; /* not NUL-terminated */
        int64_t word;
        double real;
    };
    uint32_t length;
    uint32_t state; /* a haul_cell_state */
} haul_cell;

typedef struct haul_column
{
    const char *name;
    const char *type_name; /* as SQL writes it, for messages */
    haul_type type;
    haul_type element_type; /* for HAUL_TYPE_ARRAY */
    int32_t typmod;         /* PostgreSQL's encoding of the type's modifier, or -1 */
    bool has_default;

    /*
     * Writing only: the text of this column's values is never empty and holds nothing but ASCII
     * letters, digits, spaces and the characters + - . : / , so most formats need not escape it.
     */
    bool plain;

    haul_form form; /* HAUL_FORM_TEXT, unless the format's open() or begin() changes it */

    /*
     * Reading only: 4 if the type is pgvector's vector, 2 if it is halfvec, and otherwise, or if
     * the host cannot vouch for that, 0.  The binary form is then a count and a zero in 16 bits
     * each, and that many floats of this width, all big-endian.  The member lies in what was
     * padding.
     */
    uint32_t vector_width;
} haul_column;

typedef struct haul_batch
{
    size_t rows;
    size_t capacity;
    haul_cell **cells; /* cells[column][row] */
    haul_arena *arena;

    /*
     * Reading: where each row ends in its chunk, terminator included, and how many lines of the
     * chunk have been passed by then.  Writing: row_end alone, as offsets in the output buffer.
     */
    uint32_t *row_end;
    uint32_t *row_line;
} haul_batch;

/* ---- The vector scanner ---- */

/* What haul_host.scan looks for.  A byte that is not wanted is HAUL_NO_BYTE. */
#define HAUL_NO_BYTE (-1)

typedef struct haul_syntax
{
    int delimiter;
    int quote;  /* hides delimiters and line ends up to the next quote */
    int escape; /* hides the next byte; if there is a quote byte, only inside quotes */
    bool crlf;  /* lines end in CR LF, not LF */
} haul_syntax;

/* The progress and the findings of a scan.  Positions ascend, and count from the start of data. */
typedef struct haul_scan
{
    uint32_t *separators; /* delimiters and line feeds that are not hidden */
    uint32_t *marks;      /* quotes, escapes, and the CRs and LFs inside quotes */
    size_t separator_count;
    size_t mark_count;
    size_t lines;   /* how many of the separators are line feeds */
    size_t stray;   /* the first line end of the wrong style, or SIZE_MAX */
    bool in_quotes; /* the state after the last byte scanned */
    bool escaped;
    bool after_cr;
} haul_scan;

/* ---- What the host offers ---- */

typedef enum haul_encoding
{
    HAUL_ENCODING_UTF8,
    HAUL_ENCODING_SINGLE_BYTE,
    HAUL_ENCODING_OTHER /* multibyte, and no byte of such a character is ASCII */
} haul_encoding;

/* All of these may be called on any thread. */
typedef struct haul_host
{
    /* Fills in error, clearing its hint, and returns false. */
    bool (*fail)(haul_error *error, haul_error_kind kind, const char *format, ...)
        __attribute__((format(printf, 3, 4)));

    /* Makes room for size more bytes and returns where they go, or NULL when memory runs out. */
    char *(*reserve)(haul_buffer *buffer, size_t size);

    /*
     * Scans data[from, to) and appends to scan, whose arrays must each have room for
     * to - from + HAUL_PADDING more entries.  A scan can be continued where the last one stopped.
     */
    void (*scan)(const haul_syntax *syntax, const char *data, size_t from, size_t to,
                 haul_scan *scan);

    /* The length of the longest prefix that is whole lines, given that data starts a line. */
    size_t (*whole_lines)(const haul_syntax *syntax, const char *data, size_t length);

    /* The offset of the first byte that is a, b or below limit; length if there is none. */
    size_t (*find)(const char *data, size_t length, char a, char b, unsigned char limit);

    /* The length of the longest prefix that is well-formed UTF-8 without a NUL. */
    size_t (*valid_utf8)(const char *data, size_t length);
} haul_host;

/* Fills in error for memory that has run out, and returns false. */
static inline bool
haul_out_of_memory(const haul_host *host, haul_error *error)
{
    (host->fail)(error, HAUL_ERROR_MEMORY, "out of memory"); /* fail() may be someone's macro */
    return false;
}

/* The statement's input or output as a stream.  Main thread only. */
typedef struct haul_stream
{
    /* Sets *got to 0 at the end of the input. */
    bool (*read)(struct haul_stream *stream, char *data, size_t size, size_t *got,
                 haul_error *error);
    bool (*write)(struct haul_stream *stream, const char *data, size_t size, haul_error *error);

    /* A format that waits asks this ten times a second, and fails once it is true. */
    bool (*interrupted)(struct haul_stream *stream);

    /* The host's descriptor for the input if that is a plain file, read from its start; or -1. */
    int file;

    /*
     * These two exist only if `file` is HAUL_BY_RANGES, which it never is for a format without
     * HAUL_FORMAT_RANGES.  read_at() gives exactly `size` bytes, which must lie within the input.
     */
    uint64_t size;
    bool (*read_at)(struct haul_stream *stream, char *data, size_t size, uint64_t offset,
                    haul_error *error);
} haul_stream;

/* The input has no descriptor, but any part of it can be read, as with a file on a web server. */
#define HAUL_BY_RANGES (-2)

/* One option as the user gave it.  Only names that the format declares get this far. */
typedef struct haul_option
{
    const char *name;
    const char *value;   /* "true" if none was given; NULL for a list of columns */
    const bool *columns; /* for a list of columns or *: whether each column is in it */
} haul_option;

/* What a format is opened for.  It stays valid until close(). */
typedef struct haul_setup
{
    const haul_host *host;
    haul_column *columns;
    size_t column_count;
    const haul_option *options;
    size_t option_count;
    haul_encoding encoding; /* of all text that passes between format and host */

    /* Where to put temporary files (NULL: TMPDIR), and how many bytes they may take (0: any). */
    const char *temp_directory;
    uint64_t temp_limit;

    /*
     * Reading with ON_ERROR ignore: the host skips a row if a type refuses one of its values in
     * HAUL_FORM_TEXT.  A refusal in another form, or by parse(), still ends the load.
     */
    bool skips_rows;
} haul_setup;

/* ---- Reading ---- */

typedef enum haul_newline
{
    HAUL_NEWLINE_NONE,
    HAUL_NEWLINE_LF,
    HAUL_NEWLINE_CRLF
} haul_newline;

/* What comes before the first row.  The host zeroes it. */
typedef struct haul_preamble
{
    bool incomplete; /* ask again with more input */
    size_t length;
    uint32_t lines;
    haul_newline newline;
} haul_preamble;

/*
 * Whole rows, and how far parse() has come in them.
 *
 * After cut(), data is bytes of the input, and offset and row_end are positions in those.  After
 * fetch(), data is whatever that appended, and they may count something else, such as rows, so long
 * as they grow with each row and reach length only with the last.
 */
typedef struct haul_chunk
{
    const char *data;
    size_t length;
    bool first;    /* it starts at the very start of the input */
    bool last;     /* the input ends with it, perhaps in the middle of a row */
    size_t offset; /* where parse() goes on; 0 at first */
    uint32_t line; /* how many lines of the chunk it has passed */
} haul_chunk;

/* Receives the columns that describe() finds, in order. */
typedef struct haul_schema
{
    /* Copies name, which is UTF-8 and may be anything, and type, which is SQL: "numeric(15,2)". */
    bool (*add)(struct haul_schema *schema, const char *name, const char *type, haul_error *error);
} haul_schema;

/* What haul_guide.column_of_key() may return in place of a column's number. */
#define HAUL_KEY_SKIP (-1)   /* pass over the value */
#define HAUL_KEY_REFUSE (-2) /* the row is bad, and the error is filled in */

/* How the pg_haul command wants rows read that name their own values.  The server has no guide. */
typedef struct haul_guide
{
    /*
     * The column that a key fills, which need not have the key's name.  The reader asks about each
     * key at least once.  It asks again, with `taken`, if a key is not its column's name and
     * another key of the row fills that column; the answer is then no column.  Any thread.
     */
    int (*column_of_key)(struct haul_guide *guide, const char *key, size_t length, bool taken,
                         haul_error *error);

    bool strips_nul;    /* NUL characters that the format escapes are left out */
    bool trims_numbers; /* 12.0 is 12 in a column of integers */
    bool follows_paths; /* a column named a.b also takes the value of b within that of key a */
} haul_guide;

/*
 * A format that reads a stream of rows provides cut(), and perhaps begin().  One that drives its
 * own input, such as a file with an index at its end, provides fetch() instead.
 */
typedef struct haul_reader
{
    /* Checks the options.  Returns the state that the other calls get, or NULL.  Main thread. */
    void *(*open)(const haul_setup *setup, haul_error *error);

    /* Examines the start of the input, all of it if at_end.  Any thread, before any cut(). */
    bool (*begin)(void *state, const char *data, size_t length, bool at_end,
                  haul_preamble *preamble, haul_error *error);

    /* How many leading bytes are whole rows; 0 asks for more.  Any thread, in input order. */
    size_t (*cut)(const void *state, const char *data, size_t length);

    /*
     * Appends to chunk anything that parse() can work on by itself, or nothing at the end.  The
     * first call may still set the columns' forms.  Main thread.
     */
    bool (*fetch)(void *state, haul_stream *input, haul_buffer *chunk, haul_error *error);

    /*
     * Fills an empty batch from chunk->offset on, and advances offset and line; the host calls
     * again until offset reaches length.  Many threads at once, on different chunks.
     *
     * At a bad row it returns false with the good rows before it in the batch, and with
     * row_end[rows], row_line[rows], offset and line past the bad one, so that a host which sets
     * bad rows aside can go on.
     */
    bool (*parse)(const void *state, haul_chunk *chunk, haul_batch *batch, haul_error *error);

    /* Called after success and failure alike, once no other call is running.  Main thread. */
    void (*close)(void *state);

    /*
     * Optional.  Names the columns of a table that would hold the input, from its own schema or
     * from a sample.  It reads as much as it likes from the start of the input, so a host that
     * wants to load a pipe afterwards keeps those bytes.  setup's columns, if it has any, only name
     * nested values that are wanted too, such as a.b.  There is no open() or close().  Main thread.
     */
    bool (*describe)(const haul_setup *setup, haul_stream *input, haul_schema *schema,
                     haul_error *error);

    /* Optional.  Whether an input that starts with these bytes is surely in this format. */
    bool (*recognize)(const char *data, size_t length);

    /*
     * A host looks at the rest only in a format with HAUL_FORMAT_BY_NAME, which provides one of
     * them.  Main thread.
     *
     * If the input has one list of names: gives them all, with NULL for their types, before the
     * first fetch().  setup has no columns until this has returned; then it has those to be read.
     */
    bool (*list_names)(void *state, haul_stream *input, haul_schema *schema, haul_error *error);

    /* If each row has its own: follows the guide until close().  False if options rule keys out. */
    bool (*follow)(void *state, haul_guide *guide);
} haul_reader;

/* ---- Writing ---- */

typedef struct haul_writer
{
    /* As for reading. */
    void *(*open)(const haul_setup *setup, haul_error *error);

    /* Optional.  Writes what comes before the rows.  Main thread. */
    bool (*begin)(void *state, haul_stream *output, haul_error *error);

    /* Appends the batch's rows to out and fills in batch->row_end.  Many threads at once. */
    bool (*encode)(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error);

    /*
     * Optional.  Takes what encode() made of one or more batches, in row order, and writes what it
     * likes.  Without it the host writes those bytes as they are.  Main thread.
     */
    bool (*emit)(void *state, const char *data, size_t length, haul_stream *output,
                 haul_error *error);

    /* Optional.  Writes what comes after the rows.  Main thread. */
    bool (*finish)(void *state, haul_stream *output, haul_error *error);

    void (*close)(void *state);
} haul_writer;

/* ---- The format ---- */

/* The whole input or output is text, which the host validates and converts between encodings. */
#define HAUL_FORMAT_TEXTUAL 0x1
/* Its text, names and messages are UTF-8 in any database; the host converts value by value. */
#define HAUL_FORMAT_UTF8 0x2
/* Its reader finds values by name, and lets the command match those names as it does a header's. */
#define HAUL_FORMAT_BY_NAME 0x4
/*
 * Its reader fetches, and when parse() fails with HAUL_ERROR_DATA, the cells after the batch's rows
 * hold the bad row in HAUL_FORM_TEXT.  The command can then set that row aside.
 */
#define HAUL_FORMAT_SHOWS_BAD_ROWS 0x8
/* Its reader fetches, and can use haul_stream.read_at(). */
#define HAUL_FORMAT_RANGES 0x10

typedef struct haul_format
{
    int version; /* HAUL_FORMAT_VERSION */
    const char *name;
    const char *description;
    unsigned flags;
    const char *const *read_options; /* names, ending with NULL; or NULL */
    const char *const *write_options;
    const char *const *suffixes; /* of file names, with the dot, ending with NULL; or NULL */
    const haul_reader *reader;   /* either may be NULL */
    const haul_writer *writer;
} haul_format;

/* A plug-in's one exported function.  The library is named after the format: NAME.so. */
__attribute__((visibility("default"))) const haul_format *haul_format_entry(void);

/* Returns the option of that name, or NULL. */
static inline const haul_option *
haul_find_option(const haul_setup *setup, const char *name)
{
    for (size_t i = 0; i < setup->option_count; i++)
        if (strcmp(setup->options[i].name, name) == 0)
            return &setup->options[i];
    return NULL;
}

/* Returns the value of that option, or `otherwise` if it is absent or a list of columns. */
static inline const char *
haul_option_value(const haul_setup *setup, const char *name, const char *otherwise)
{
    const haul_option *option = haul_find_option(setup, name);

    return option != NULL && option->value != NULL ? option->value : otherwise;
}

#ifdef __cplusplus
}
#endif

#endif
