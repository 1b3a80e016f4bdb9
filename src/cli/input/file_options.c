/*
 * file_options.c: the table of the file options, and the parsers of their values.
 *
 * Each set_ function is a haul_flag.parse.  Those that set several fields get the whole struct.
 */
#include "cli/input/file_options.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

/* The chunker takes no longer row, and the server no longer value. */
#define LARGEST_ROW_LIMIT ((uint64_t) 1 << 30)

const char *
haul_parse_character(const char *value, char *character)
{
    if (strcmp(value, "\\t") == 0 || strcasecmp(value, "tab") == 0)
        value = "\t";
    if (strlen(value) != 1 || (unsigned char) value[0] > 0x7F || strchr("\r\n", value[0]) != NULL)
        return "one ASCII character, or \"tab\"";
    *character = value[0];
    return NULL;
}

/* Reads a leading number.  Returns what follows it, or NULL if there is no number. */
static const char *
parse_count(const char *value, uint64_t *count)
{
    char *end;

    errno = 0;
    *count = strtoull(value, &end, 10);
    return isdigit((unsigned char) value[0]) && errno == 0 ? end : NULL;
}

static const char *
set_line_count(void *field, const char *value)
{
    haul_line_count *count = field;
    const char *rest = parse_count(value, &count->lines);

    count->given = true;
    return rest != NULL && *rest == '\0' ? NULL : "a number of lines";
}

static const char *
set_character(void *character, const char *value)
{
    return haul_parse_character(value, character);
}

/* Reads --delimiter.  A word or an escape is more likely a character's name than a separator. */
static const char *
set_delimiter(void *values, const char *value)
{
    haul_file_options *options = values;
    bool is_word = true;

    options->separator = NULL;
    options->splits_at_spaces = haul_choice_position("spaces|whitespace", value) > 0;
    options->delimiter = HAUL_FIELD_BREAK;
    if (options->splits_at_spaces || haul_parse_character(value, &options->delimiter) == NULL)
        return NULL;
    for (const char *at = value; *at != '\0'; at++)
        is_word &= (*at & 0x80) == 0 && isalnum(*at);
    if (is_word || strpbrk(value, "\\\r\n\x1F") != NULL)
        return "the characters themselves, \"tab\" or \"spaces\"";
    options->separator = value;
    return NULL;
}

static const char *
set_widths(void *values, const char *value)
{
    haul_file_options *options = values;

    options->width_list = value;
    options->width_count = 0;
    options->no_quote = true;
    if (options->delimiter == '\0')
        options->delimiter = HAUL_FIELD_BREAK;
    do
    {
        uint64_t width;

        value = parse_count(value + strspn(value, " "), &width);
        if (value == NULL || width == 0 || width > LARGEST_ROW_LIMIT ||
            options->width_count == HAUL_MAX_FIELDS || (*value != ',' && *value != '\0'))
            return "numbers of characters, such as 8,20,10";
        options->widths[options->width_count++] = (uint32_t) width;
    } while (*value++ != '\0');
    return NULL;
}

static const char *
set_comment(void *values, const char *value)
{
    haul_file_options *options = values;

    options->no_comment = strcasecmp(value, "none") == 0;
    options->comment = options->no_comment ? NULL : value;
    return *value != '\0' && strpbrk(value, "\r\n") == NULL ? NULL : "text such as #, or \"none\"";
}

static const char *
set_short_rows(void *field, const char *value)
{
    int position = haul_choice_position("pad|error", value);

    *(bool *) field = position == 1;
    return position > 0 ? NULL : "\"pad\" or \"error\"";
}

static const char *
set_extra_columns(void *field, const char *value)
{
    int position = haul_choice_position("ignore|error", value);

    *(haul_choice *) field = position == 1 ? HAUL_YES : HAUL_NO;
    return position > 0 ? NULL : "\"ignore\" or \"error\"";
}

static const char *
set_quote(void *values, const char *value)
{
    haul_file_options *options = values;

    options->no_quote = value[0] == '\0' || strcasecmp(value, "none") == 0;
    if (options->no_quote || haul_parse_character(value, &options->quote) == NULL)
        return NULL;
    return "one ASCII character, or \"none\"";
}

static const char *
set_header(void *field, const char *value)
{
    *(haul_choice *) field = HAUL_YES;
    return NULL;
}

static const char *
set_no_header(void *field, const char *value)
{
    *(haul_choice *) field = HAUL_NO;
    return NULL;
}

static const char *
set_null(void *values, const char *value)
{
    haul_file_options *options = values;

    if (options->null_count == HAUL_MAX_NULLS)
        return "at most 16 spellings";
    if (strpbrk(value, "\r\n") != NULL)
        return "text without a line end";
    options->nulls[options->null_count++] = value;
    return NULL;
}

static const char *
set_type(void *values, const char *value)
{
    haul_file_options *options = values;

    if (strchr(value, '=') == NULL || options->type_count == HAUL_MAX_FIELDS)
        return "COLUMN=TYPE";
    options->types[options->type_count++] = value;
    return NULL;
}

static const char *
set_computed_column(void *values, const char *value)
{
    haul_file_options *options = values;

    if (strchr(value, '=') == NULL || options->set_count == HAUL_MAX_FIELDS)
        return "COLUMN=SQL";
    options->sets[options->set_count++] = value;
    return NULL;
}

haul_option
haul_parse_format_option(const char *given)
{
    size_t length = strcspn(given, "=");

    return (haul_option){haul_string("%.*s", (int) length, given),
                         given[length] == '=' ? given + length + 1 : "true"};
}

static const char *
set_format_option(void *values, const char *value)
{
    haul_file_options *options = values;

    if (options->format_option_count == HAUL_MAX_FORMAT_OPTIONS)
        return "at most 16 options";
    options->format_options[options->format_option_count++] = value;
    return NULL;
}

/* Reads --date-format by the order of its letters, so DMY, DD/MM/YYYY and %d.%m.%Y are alike. */
static const char *
set_date_format(void *field, const char *value)
{
    char letters[4] = {0};
    size_t count = 0;

    for (; *value != '\0' && count < 3; value++)
    {
        char letter = (char) (*value == 'b' || *value == 'B' ? 'm' : tolower(*value & 0x7F));

        if (strchr("dmy", letter) != NULL && strchr(letters, letter) == NULL)
            letters[count++] = letter;
    }
    *(haul_date_order *) field = haul_choice_position("DMY|MDY|YMD", letters);
    return *(haul_date_order *) field != HAUL_ORDER_UNKNOWN ? NULL : "DMY, MDY or YMD";
}

static const char *
set_decimal(void *field, const char *value)
{
    if (haul_choice_position(".|point", value))
        *(char *) field = '.';
    else if (haul_choice_position(",|comma", value))
        *(char *) field = ',';
    else
        return "\".\" or \",\"";
    return NULL;
}

static const char *
set_blank_rows(void *field, const char *value)
{
    if (strcmp(value, "skip") != 0 && strcmp(value, "keep") != 0)
        return "\"skip\" or \"keep\"";
    *(haul_choice *) field = value[0] == 's' ? HAUL_YES : HAUL_NO;
    return NULL;
}

/* Reads a size with a unit such as MB, in any case. */
static const char *
set_max_row_size(void *field, const char *value)
{
    uint64_t count;
    const char *unit = parse_count(value, &count);

    /* Each power of 1024 has two names. */
    int position = unit != NULL ? haul_choice_position("|B|k|kB|M|MB|G|GB", unit) : 0;
    int shift = (position - 1) / 2 * 10;

    if (position == 0 || count == 0 || count > LARGEST_ROW_LIMIT >> shift)
        return "a size of up to 1GB, such as 64MB";
    *(size_t *) field = count << shift;
    return NULL;
}

#define FIELD(name) offsetof(haul_file_options, name)

const haul_flag haul_file_flags[] = {
    {"recursive", 0, HAUL_FLAG_SWITCH, FIELD(recursive), NULL,
     "also take the files in a folder's folders"},
    {"sheet", 0, HAUL_FLAG_TEXT, FIELD(sheet), "NAME", "the sheet of a workbook"},
    {"format", 0, HAUL_FLAG_TEXT, FIELD(format), "NAME",
     "csv, tsv, text, binary, json or a plug-in"},
    {"format-option", 0, HAUL_FLAG_CUSTOM, 0, "NAME=VALUE",
     "an option of a plug-in format (repeatable)", set_format_option},
    {"encoding", 0, HAUL_FLAG_TEXT, FIELD(encoding), "NAME", "the file's character encoding"},
    {"strip-nul", 0, HAUL_FLAG_SWITCH, FIELD(strip_nul), NULL, "remove NUL bytes"},
    {"max-row-size", 0, HAUL_FLAG_CUSTOM, FIELD(max_row_bytes), "SIZE",
     "refuse a longer row (default 256MB)", set_max_row_size},
    {"strict", 0, HAUL_FLAG_SWITCH, FIELD(strict), NULL,
     "detect nothing and skip nothing, as COPY does"},
    {0}};

const haul_flag haul_layout_flags[] = {
    {"delimiter", 0, HAUL_FLAG_CUSTOM, 0, "TEXT", "what separates fields, or \"tab\" or \"spaces\"",
     set_delimiter},
    {"widths", 0, HAUL_FLAG_CUSTOM, 0, "N,N,...",
     "the fields have these fixed widths, in characters", set_widths},
    {"quote", 0, HAUL_FLAG_CUSTOM, 0, "CHAR", "what encloses fields, or \"none\"", set_quote},
    {"escape", 0, HAUL_FLAG_CUSTOM, FIELD(escape), "CHAR",
     "what comes before a quote inside quotes", set_character},
    {"header", 0, HAUL_FLAG_CUSTOM, FIELD(header), NULL, "the first row names the columns",
     set_header},
    {"no-header", 0, HAUL_FLAG_CUSTOM, FIELD(header), NULL, "the first row is data", set_no_header},
    {"skip", 0, HAUL_FLAG_CUSTOM, FIELD(skip), "N", "leave out the first N lines", set_line_count},
    {"skip-footer", 0, HAUL_FLAG_CUSTOM, FIELD(footer), "N",
     "leave out the last N lines that are not blank", set_line_count},
    {"comment", 0, HAUL_FLAG_CUSTOM, 0, "TEXT", "leave out the lines that start with this",
     set_comment},
    {"blank-rows", 0, HAUL_FLAG_CUSTOM, FIELD(skip_blank), "skip|keep",
     "what to do with rows that hold no value", set_blank_rows},
    {0}};

const haul_flag haul_column_flags[] = {
    {"columns", 0, HAUL_FLAG_TEXT, FIELD(columns), "LIST",
     "the fields to load: NAME, FIELD=NAME, or - to skip one"},
    {"extra-columns", 0, HAUL_FLAG_CUSTOM, FIELD(ignores_extra), "ignore",
     "leave out the fields that no column takes", set_extra_columns},
    {"short-rows", 0, HAUL_FLAG_CUSTOM, FIELD(pad_short_rows), "pad",
     "load NULL for the fields that a row lacks", set_short_rows},
    {"pad-short-rows", 0, HAUL_FLAG_SWITCH, FIELD(pad_short_rows), NULL,
     "the same as --short-rows pad"},
    {"set", 0, HAUL_FLAG_CUSTOM, 0, "COL=SQL", "compute a column from the fields (repeatable)",
     set_computed_column},
    {"lower-names", 0, HAUL_FLAG_SWITCH, FIELD(lower_names), NULL,
     "name a new table's columns in lower case"},
    {"type", 0, HAUL_FLAG_CUSTOM, 0, "COL=TYPE", "a column's type in a new table (repeatable)",
     set_type},
    {"null", 0, HAUL_FLAG_CUSTOM, 0, "TEXT", "a spelling of NULL (repeatable)", set_null},
    {"date-format", 0, HAUL_FLAG_CUSTOM, FIELD(date_order), "ORDER", "DMY, MDY or YMD",
     set_date_format},
    {"decimal", 0, HAUL_FLAG_CUSTOM, FIELD(decimal), "CHAR", "the decimal mark, \".\" or \",\"",
     set_decimal},
    {"timezone", 0, HAUL_FLAG_TEXT, FIELD(timezone), "ZONE",
     "the zone of timestamps that have none"},
    {0}};

const haul_flag *
haul_find_file_flag(const char *name)
{
    const haul_flag_group groups[] = {HAUL_FILE_FLAG_GROUPS(NULL)};

    for (size_t i = 0; i < haul_lengthof(groups); i++)
        for (const haul_flag *flag = groups[i].flags; flag->name != NULL; flag++)
            if (strcmp(flag->name, name) == 0)
                return flag;
    return NULL;
}
