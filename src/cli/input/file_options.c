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

/* Reads a number of lines.  Returns NULL, or else what is valid. */
static const char *
parse_lines(const char *value, uint64_t *count)
{
    const char *rest = parse_count(value, count);

    return rest != NULL && *rest == '\0' ? NULL : "a number of lines";
}

static const char *
set_character(void *character, const char *value)
{
    return haul_parse_character(value, character);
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
set_skip(void *values, const char *value)
{
    haul_file_options *options = values;

    options->skip_given = true;
    return parse_lines(value, &options->skip);
}

static const char *
set_skip_footer(void *values, const char *value)
{
    haul_file_options *options = values;

    options->footer_given = true;
    return parse_lines(value, &options->skip_footer);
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

/* Reads --date-format.  Only the order of the letters counts: DMY, DD/MM/YYYY and %d.%m.%Y are
 * alike. */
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
    for (haul_date_order order = HAUL_ORDER_DMY; order <= HAUL_ORDER_YMD; order++)
        if (strcasecmp(letters, haul_order_name(order)) == 0)
        {
            *(haul_date_order *) field = order;
            return NULL;
        }
    return "DMY, MDY or YMD";
}

static const char *
set_decimal(void *field, const char *value)
{
    if (strcmp(value, ".") == 0 || strcasecmp(value, "point") == 0)
        *(char *) field = '.';
    else if (strcmp(value, ",") == 0 || strcasecmp(value, "comma") == 0)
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
    static const struct
    {
        const char *name;
        int shift;
    } units[] = {{"", 0},   {"B", 0},   {"k", 10}, {"kB", 10},
                 {"M", 20}, {"MB", 20}, {"G", 30}, {"GB", 30}};
    uint64_t count;
    const char *unit = parse_count(value, &count);

    for (size_t i = 0; unit != NULL && i < haul_lengthof(units); i++)
        if (strcasecmp(unit, units[i].name) == 0 && count > 0 &&
            count <= LARGEST_ROW_LIMIT >> units[i].shift)
        {
            *(size_t *) field = count << units[i].shift;
            return NULL;
        }
    return "a size of up to 1GB, such as 64MB";
}

#define FIELD(name) offsetof(haul_file_options, name)

const haul_flag haul_file_flags[] = {
    {"format", 0, HAUL_FLAG_TEXT, FIELD(format), "NAME", "csv, tsv, text, binary or a plug-in"},
    {"format-option", 0, HAUL_FLAG_CUSTOM, 0, "NAME=VALUE",
     "an option of a plug-in format (repeatable)", set_format_option},
    {"encoding", 0, HAUL_FLAG_TEXT, FIELD(encoding), "NAME", "the file's character encoding"},
    {"delimiter", 0, HAUL_FLAG_CUSTOM, FIELD(delimiter), "CHAR",
     "what separates fields, or \"tab\"", set_character},
    {"quote", 0, HAUL_FLAG_CUSTOM, 0, "CHAR", "what encloses fields, or \"none\"", set_quote},
    {"escape", 0, HAUL_FLAG_CUSTOM, FIELD(escape), "CHAR",
     "what comes before a quote inside quotes", set_character},
    {"header", 0, HAUL_FLAG_CUSTOM, FIELD(header), NULL, "the first row names the columns",
     set_header},
    {"no-header", 0, HAUL_FLAG_CUSTOM, FIELD(header), NULL, "the first row is data", set_no_header},
    {"skip", 0, HAUL_FLAG_CUSTOM, 0, "N", "leave out the first N lines", set_skip},
    {"skip-footer", 0, HAUL_FLAG_CUSTOM, 0, "N", "leave out the last N lines that are not blank",
     set_skip_footer},
    {"blank-rows", 0, HAUL_FLAG_CUSTOM, FIELD(skip_blank), "skip|keep",
     "what to do with rows that hold no value", set_blank_rows},
    {"pad-short-rows", 0, HAUL_FLAG_SWITCH, FIELD(pad_short_rows), NULL,
     "load NULL for the fields that a row lacks"},
    {"null", 0, HAUL_FLAG_CUSTOM, 0, "TEXT", "a spelling of NULL (repeatable)", set_null},
    {"date-format", 0, HAUL_FLAG_CUSTOM, FIELD(date_order), "ORDER", "DMY, MDY or YMD",
     set_date_format},
    {"decimal", 0, HAUL_FLAG_CUSTOM, FIELD(decimal), "CHAR", "the decimal mark, \".\" or \",\"",
     set_decimal},
    {"strip-nul", 0, HAUL_FLAG_SWITCH, FIELD(strip_nul), NULL, "remove NUL bytes"},
    {"columns", 0, HAUL_FLAG_TEXT, FIELD(columns), "LIST",
     "the fields to load: NAME, FIELD=NAME, or - to skip one"},
    {"type", 0, HAUL_FLAG_CUSTOM, 0, "COL=TYPE", "a column's type in a new table (repeatable)",
     set_type},
    {"max-row-size", 0, HAUL_FLAG_CUSTOM, FIELD(max_row_bytes), "SIZE",
     "refuse a longer row (default 256MB)", set_max_row_size},
    {"strict", 0, HAUL_FLAG_SWITCH, FIELD(strict), NULL,
     "detect nothing and skip nothing, as COPY does"},
    {0}};
