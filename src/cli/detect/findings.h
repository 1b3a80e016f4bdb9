/*
 * findings.h: what is known about an input, shared by the steps that find it out.
 *
 * The steps run in this order: recognise.c (compression, format, encoding), dialect.c, header.c,
 * match.c (fields to columns), survey.c (dates, decimals, types).  After the last, the findings do
 * not change, but for row_guesses and the charset, so rows.c may read them on any thread.
 */
#ifndef HAUL_SNIFF_FINDINGS_H
#define HAUL_SNIFF_FINDINGS_H

#include "cli/detect/encoding.h"
#include "cli/detect/sample.h"
#include "cli/input/rewindable.h"
#include "cli/input/spelling.h"

#define HAUL_NO_ROW SIZE_MAX

/* What the file's name or --format says about a delimited file. */
typedef enum haul_flavour
{
    HAUL_FLAVOUR_UNKNOWN,
    HAUL_FLAVOUR_CSV,
    HAUL_FLAVOUR_TSV,
    HAUL_FLAVOUR_TEXT
} haul_flavour;

typedef enum haul_role
{
    HAUL_ROLE_TEXT,  /* any string is a value */
    HAUL_ROLE_TYPED, /* the empty string is not */
    HAUL_ROLE_INTEGER,
    HAUL_ROLE_DECIMAL,
    HAUL_ROLE_DATE,
    HAUL_ROLE_IGNORED,
    HAUL_ROLE_VOID /* what follows a trailing delimiter: not loaded, so it must stay empty */
} haul_role;

/* How one field's cells are respelled. */
typedef struct haul_rule
{
    haul_role role;
    haul_date_order order;
    char mark;    /* the decimal mark, or 0 if it could be either */
    bool settled; /* the mark was given or seen, and is not just the usual one */
} haul_rule;

/* A value that shows something, and where it is. */
typedef struct haul_witness
{
    const char *file;
    uint64_t line;
    haul_excerpt value;
} haul_witness;

/* What a survey has seen of one field. */
typedef struct haul_tally
{
    haul_kind kind;
    unsigned signs;
    haul_witness first_with[HAUL_SIGN_COUNT];
    bool filled;             /* some row has a value */
    haul_kind was;           /* before the last widening that is worth telling of; or none */
    haul_witness widening;   /* the value that brought the present kind */
    haul_witness first_text; /* if the first row has text */
} haul_tally;

/* What may be guessed about a single row.  guess.c has the wording. */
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

typedef struct haul_findings
{
    haul_input input;
    haul_pool pool;
    const haul_file_options *options;
    const haul_host *host;

    /* The stack of sources, from the bottom.  Those that the file does not need are NULL. */
    haul_saved saved;
    haul_source *unpacked, *decoded, *lines;
    haul_stream stream;
    bool stream_ended; /* since the last restart */

    bool textual;
    bool has_named_rows; /* each line names its own values, as in JSON Lines */
    haul_charset charset;
    haul_buffer start; /* of the file, decoded; freed once the header is known */
    bool start_is_whole;
    bool start_stalled;

    /* For text and CSV. */
    bool delimited;
    haul_flavour flavour;
    haul_dialect dialect;
    const char *newline;
    bool text_guessed;
    bool text_has_octal, text_has_line_ends; /* escapes that COPY reads, but does not write */
    bool by_hand; /* the file has some trait that COPY's output never has */
    bool quotes_everything;
    bool quotes_freely;    /* the first rows have quotes that no value needs, as a habit */
    bool quotes_unproven;  /* nothing in the first rows shows that the file's writer quotes */
    bool may_be_text;      /* taken for tab-separated CSV, with no backslash to say so */
    bool backslash_null;   /* an unquoted \N is NULL, as in MySQL's CSV */
    bool escapes_newlines; /* a backslash precedes each line end within quotes, as there too */
    uint64_t skipped_unseen, title_lines, header_lines, footer_lines;
    haul_buffer header;        /* mended */
    const char **header_names; /* for each field, as written; NULL without a header */
    bool last_field_void;

    size_t field_count;
    haul_rule *rules;
    haul_tally *tallies;
    bool has_required;    /* some field goes to a NOT NULL column */
    bool first_is_chosen; /* --type names the first field, so no footnote can widen it */
    haul_option reader_options[4];
    struct haul_keys *keys;     /* for a format whose rows name their own values; see keys.h */
    const char *recalled_rules; /* for a file of rejects; see recall.h */

    /* The guesses, and which of them the user has been told of. */
    const char **guesses;
    size_t guess_count, guesses_told;
    _Atomic unsigned row_guesses; /* a bit for each haul_row_guess */
    unsigned row_guesses_told;
    bool charset_told;
} haul_findings;

/* ---- guess.c ---- */

/* Records a warning for haul_input_warn().  The hint names the option that decides. */
void haul_guess(haul_findings *found, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Any thread. */
haul_inline void
haul_guess_row(haul_findings *found, haul_row_guess guess)
{
    if ((found->row_guesses >> guess & 1) == 0)
        found->row_guesses |= 1U << guess;
}

/* ---- stack.c ---- */

/* Builds the sources anew, at the start of the file.  `again` is false for the last time. */
bool haul_restart(haul_findings *found, bool again, haul_problem *problem);
void haul_stack_close(haul_findings *found);

/* Fills found->start from the top of the stack as it is so far. */
bool haul_read_start(haul_findings *found, haul_problem *problem);

/* Opens the reader on input.setup.columns, closing any earlier one. */
bool haul_reader_open(haul_findings *found, haul_problem *problem);

/* ---- recognise.c, dialect.c, layout.c ---- */

bool haul_recognise(haul_findings *found, const char *path, haul_problem *problem);

/* target may be NULL in these.  This leaves the sample taken in the dialect that it chose. */
bool haul_find_dialect(haul_findings *found, const haul_target *target, haul_sample *sample,
                       haul_problem *problem);

/* Finds the dialect, and sets the header, the lines to skip and the number of fields. */
bool haul_find_layout(haul_findings *found, const haul_target *target, haul_problem *problem);

/* ---- survey.c, commas.c, settle.c ---- */

/*
 * Tallies the start of the file, and more while a date or number field is in doubt; or, designing,
 * all of it.
 */
bool haul_survey(haul_findings *found, bool designing, bool tolerant, haul_problem *problem);

/* Whether the field's rule cannot be settled from the tallies so far, but might be from more. */
bool haul_in_doubt(const haul_findings *found, size_t field);

/*
 * After a survey for a new table: marks the fields whose commas could as well separate a list.
 * chosen says which columns have their type from --type.
 */
void haul_judge_commas(haul_findings *found, const bool *chosen);
bool haul_settle(haul_findings *found, haul_problem *problem);

/* ---- input.c ---- */

/* The steps of haul_input_open(): up to the layout, and from the matched columns on. */
haul_findings *haul_examine(const char *path, const haul_file_options *options,
                            const haul_target *target, haul_problem *problem);
void haul_bind(haul_findings *found, const haul_target *target);
bool haul_finish(haul_findings *found, haul_problem *problem);

void haul_summarise(haul_findings *found);
void haul_note(haul_findings *found, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* "csv", "tsv", "text", or another format's name. */
const char *haul_format_label(const haul_findings *found);

/* ---- rows.c ---- */

/* Says what is wrong at a place where the text is not valid UTF-8. */
void haul_explain_byte(const haul_findings *found, const char *at, size_t length,
                       haul_error *error);

#define HAUL_EITHER_MARK "could have a decimal mark or a thousands separator"
#define HAUL_DECIMAL_HINT "Name the decimal mark with --decimal point or --decimal comma."
#define HAUL_ORDER_HINT "Name the order with --date-format: DMY, MDY or YMD."
#define HAUL_HEADER_HINT "Pass --header or --no-header."
#define HAUL_QUOTE_HINT "Pass --quote none if quotes are ordinary characters, or else --quote '\"'."
#define HAUL_PAD_HINT "Pass --pad-short-rows to load NULL for the fields that a row lacks."
#define HAUL_FOOTER_HINT "If this is a note under the last row, leave it out with --skip-footer."
#define HAUL_LAST_ROW_HINT "Pass --skip-footer 1 to leave it out, or --skip-footer 0 if it is data."

#endif
