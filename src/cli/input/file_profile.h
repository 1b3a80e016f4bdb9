/*
 * file_profile.h: all that is known about how a file is to be read.
 *
 * detect/ fills in a profile step by step, and then hands it to a file reader as const.  From then
 * on nothing changes it, so any thread may read it.
 */
#ifndef HAUL_INPUT_FILE_PROFILE_H
#define HAUL_INPUT_FILE_PROFILE_H

#include "cli/common/arena.h"
#include "cli/input/charset.h"
#include "cli/input/dialect.h"
#include "cli/input/file_options.h"
#include "cli/input/row_reader.h"
#include "cli/input/unpacker.h"
#include "core/io/compress.h"

/* What a field's column makes of its cells, which decides how they are normalized. */
typedef enum haul_field_role
{
    HAUL_ROLE_TEXT,  /* any string is a value */
    HAUL_ROLE_TYPED, /* the empty string is no value, as for a boolean or a uuid */
    HAUL_ROLE_INTEGER,
    HAUL_ROLE_DECIMAL,
    HAUL_ROLE_DATE,
    HAUL_ROLE_IGNORED, /* the field is not loaded */
    HAUL_ROLE_VOID     /* what follows a trailing delimiter: not loaded, so it must stay empty */
} haul_field_role;

/* Whether cells of this role are normalized as numbers. */
haul_inline bool
haul_is_number_role(haul_field_role role)
{
    return role == HAUL_ROLE_INTEGER || role == HAUL_ROLE_DECIMAL;
}

/* How one field's cells are normalized.  A zeroed rule changes no number or date. */
typedef struct haul_field_rule
{
    haul_field_role role;
    haul_date_order order;
    char mark;         /* the decimal mark, or 0 if it could be either */
    bool mark_is_sure; /* the mark was given or seen, and is not just the usual one */
} haul_field_rule;

/* One entry of --columns: NAME, FIELD=NAME, FIELD=- or a lone "-". */
typedef struct haul_mapping
{
    const char *field;
    const char *column; /* NULL to skip the field */
    bool renames;       /* the entry has an equals sign */
} haul_mapping;

/* What may be guessed about a single row.  A set of these has the bits 1 << guess. */
typedef enum haul_row_guess
{
    HAUL_GUESS_NULL_ROW,
    HAUL_GUESS_BLANK_ROW,
    HAUL_GUESS_LAST_ROW,
    HAUL_GUESS_HEADER_AGAIN,
    HAUL_GUESS_JOINED_LINES,
    HAUL_GUESS_NEEDLESS_QUOTES,
    HAUL_GUESS_BACKSLASH_N,
    HAUL_GUESS_BACKSLASHES,
    HAUL_GUESS_ESCAPED_NUL,
    HAUL_GUESS_COUNT
} haul_row_guess;

/* What must be done to put each row of JSON on a line; see json_rows.h. */
typedef enum haul_json_shape
{
    HAUL_JSON_AS_IT_IS,
    HAUL_JSON_CR_LINES,
    HAUL_JSON_ARRAY
} haul_json_shape;

typedef struct haul_file_profile
{
    haul_arena arena; /* for all that the profile points to */
    const char *name; /* for messages */
    const haul_host *host;
    const haul_file_options *options; /* the user's, with those on record for a file of rejects */
    size_t longest_row;

    /* The format and the encoding. */
    haul_compression compression;
    const haul_unpacker *unpacker; /* or NULL */
    void *unpacker_state;          /* what it keeps between passes, in the arena */
    const haul_format *format;
    haul_setup setup;    /* for the format's reader; file_reader.c adds the columns and dialect */
    bool textual;        /* the file is lines of text */
    bool delimited;      /* it is textual, and in CSV or COPY's text format */
    bool has_named_rows; /* it is textual, and each line names its values, as in JSON Lines */
    haul_charset charset;
    const char *newline; /* the file's usual line end */
    haul_json_shape json_shape;
    const char *array_path; /* of a JSON array within an object, or NULL */

    /* How a delimited file is written. */
    haul_dialect dialect;
    bool not_from_copy;      /* the file has some trait that COPY's output never has */
    bool text_guessed;       /* it is taken for COPY's text format without --format */
    bool text_has_octal;     /* it is in that format, with escapes such as \101 */
    bool text_has_line_ends; /* it is in that format, with a backslash before a line end */
    bool may_be_text;        /* it is taken for tab-separated CSV, with no backslash to say so */
    bool quotes_everything;  /* the first row has quotes around each field */
    bool quotes_freely;      /* the first rows have quotes that no value needs, as a habit */
    bool quotes_unproven;    /* nothing in the first rows shows that the file's writer quotes */
    bool backslash_null;     /* an unquoted \N is NULL, as in MySQL's CSV */
    bool escapes_newlines;   /* a backslash precedes each quoted line end, as in MySQL's CSV */

    /* For a workbook, which is read as the CSV that workbook/sheet_text.h describes. */
    const char *sheet;      /* its name; or NULL */
    bool has_sheet_numbers; /* a number without quotes has a decimal point; also in its rejects */

    /* The lines above the rows, from the top. */
    uint64_t skipped_lines; /* by --skip or as Excel's "sep=" line; these are never parsed */
    uint64_t title_lines, header_lines;
    haul_cell header; /* the header's text, normalized; or empty */

    /* The entries of --columns, and whether they list all that is loaded or only what is not. */
    const haul_mapping *mappings;
    size_t mapping_count;
    bool maps_all_fields;

    /* The fields.  Each array has an entry for each. */
    size_t field_count;
    const char **header_names; /* as written; NULL for a delimited file without a header */
    const char **field_names;  /* after --columns, or the column's; NULL for a skipped field */
    int *column_of;            /* as in haul_row_reader */
    haul_column *columns;      /* what the format's reader is told */
    haul_field_rule *rules;
    bool has_required; /* some field goes to a NOT NULL column */

    /* What the user is told. */
    const char *summary;
    haul_strings notes;
    haul_strings guesses; /* warnings about the whole file, each with its hint */
    unsigned row_guesses; /* made while the whole file was scanned for a new table */
} haul_file_profile;

/* Whether a cell of the chunk, if it is a number, is one that a sheet has stored as a number. */
haul_inline bool
haul_is_sheet_number(const haul_file_profile *profile, const haul_chunk *chunk,
                     const haul_cell *cell)
{
    return profile->has_sheet_numbers && !haul_was_quoted(&profile->dialect, chunk, cell);
}

/* "csv", "tsv", "text", or another format's name. */
const char *haul_format_label(const haul_file_profile *profile);

/* Warns of all the profile's guesses. */
void haul_profile_warn(const haul_file_profile *profile);

/* Warns of a guessed charset (or NULL), of guesses about the file, and of a set of row guesses. */
void haul_warn_of_guesses(const haul_file_profile *profile, const char *charset,
                          haul_strings guesses, unsigned rows);

/*
 * Warns of the target's columns that the file does not fill.  `filled` has a flag for each column,
 * and this first sets the flags of those that --columns accounts for.  A column that a sequence
 * fills is seldom meant to be in a file, and gets no warning.
 */
void haul_warn_unfilled(const haul_file_profile *profile, const haul_column_list *target,
                        bool *filled);

/*
 * Warns of fields that are left out for want of a column, if there are any.  Under --extra-columns
 * ignore that is only a notice.
 */
void haul_warn_dropped(const haul_file_profile *profile, const char *const *names, size_t count);

#endif
