/*
 * file_options.h: the options that describe an input file.  Each overrides one thing that is
 * otherwise detected.
 */
#ifndef HAUL_INPUT_FILE_OPTIONS_H
#define HAUL_INPUT_FILE_OPTIONS_H

#include "cli/common/flags.h"
#include "cli/input/date.h"

#define HAUL_MAX_NULLS 16
#define HAUL_MAX_FORMAT_OPTIONS 16

/* The most columns that a table can have: the server's MaxHeapAttributeNumber. */
#define HAUL_MAX_FIELDS 1600

/* The delimiter of a file whose fields no single byte separates; see split_fields.h. */
#define HAUL_FIELD_BREAK '\x1F'

/* An answer that an option may give, or leave to detection. */
typedef enum haul_choice
{
    HAUL_DETECT,
    HAUL_YES,
    HAUL_NO
} haul_choice;

/* The value of --skip or --skip-footer. */
typedef struct haul_line_count
{
    uint64_t lines;
    bool given; /* a given 0 says that there is no title, or no footer */
} haul_line_count;

/* Zeroed, it means "detect everything".  It keeps pointers to the strings that it is given. */
typedef struct haul_file_options
{
    const char *format;
    const char *encoding;
    const char *columns; /* see haul_parse_mappings() */
    const char *sheet;
    const char *timezone;
    char delimiter, quote, escape, decimal;
    bool no_quote; /* --quote none */

    /* With one of these three, `delimiter` is HAUL_FIELD_BREAK. */
    const char *separator; /* a --delimiter of several bytes */
    bool splits_at_spaces;
    const char *width_list; /* --widths */
    uint32_t widths[HAUL_MAX_FIELDS];
    size_t width_count;

    const char *comment;       /* what starts a line that is left out */
    bool no_comment;           /* --comment none */
    haul_choice ignores_extra; /* --extra-columns */
    bool strict, strip_nul, pad_short_rows, lower_names, recursive;
    haul_choice header, skip_blank;
    haul_date_order date_order;
    haul_line_count skip, footer;
    size_t max_row_bytes;
    const char *nulls[HAUL_MAX_NULLS];
    size_t null_count;
    const char *types[HAUL_MAX_FIELDS]; /* COLUMN=TYPE */
    size_t type_count;
    const char *sets[HAUL_MAX_FIELDS]; /* COLUMN=SQL */
    size_t set_count;
    const char *format_options[HAUL_MAX_FORMAT_OPTIONS]; /* NAME=VALUE */
    size_t format_option_count;
} haul_file_options;

/* Whether the fields are separated by something other than one byte. */
haul_inline bool
haul_splits_fields(const haul_file_options *options)
{
    return options->separator != NULL || options->splits_at_spaces || options->width_count > 0;
}

/* The flags that load and sniff share, and their haul_flag_groups for a haul_file_options. */
extern const haul_flag haul_file_flags[], haul_layout_flags[], haul_column_flags[];

/* clang-format off */
#define HAUL_FILE_FLAG_GROUPS(options) \
    {"The files (what is not given is detected)", haul_file_flags, options}, \
    {"Their lines and fields", haul_layout_flags, options}, \
    {"Columns and values", haul_column_flags, options}
/* clang-format on */

/* The flag of that name among those, or NULL. */
const haul_flag *haul_find_file_flag(const char *name);

/* Reads the value of an option such as --delimiter.  Returns NULL, or else what is valid. */
const char *haul_parse_character(const char *value, char *character);

/* Splits the value of --format-option.  The name is from malloc. */
haul_option haul_parse_format_option(const char *given);

#endif
