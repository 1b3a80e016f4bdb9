/*
 * options.c: the options that describe an input file.  Each overrides one thing that is detected.
 */
#include "cli/input/spelling.h"

#include "cli/common/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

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

/* Returns what follows the number, or NULL if there is no number. */
static const char *
parse_count(const char *value, uint64_t *count)
{
    char *end;

    errno = 0;
    *count = strtoull(value, &end, 10);
    return isdigit((unsigned char) value[0]) && errno == 0 ? end : NULL;
}

static const char *
parse_lines(const char *value, uint64_t *count)
{
    const char *rest = parse_count(value, count);

    return rest != NULL && *rest == '\0' ? NULL : "a number of lines";
}

static const char *
set_format(haul_file_options *options, const char *value)
{
    options->format = value;
    return NULL;
}

static const char *
set_encoding(haul_file_options *options, const char *value)
{
    options->encoding = value;
    return NULL;
}

static const char *
set_columns(haul_file_options *options, const char *value)
{
    options->columns = value;
    return NULL;
}

static const char *
set_delimiter(haul_file_options *options, const char *value)
{
    return haul_parse_character(value, &options->delimiter);
}

static const char *
set_quote(haul_file_options *options, const char *value)
{
    options->no_quote = value[0] == '\0' || strcasecmp(value, "none") == 0;
    if (options->no_quote || haul_parse_character(value, &options->quote) == NULL)
        return NULL;
    return "one ASCII character, or \"none\"";
}

static const char *
set_escape(haul_file_options *options, const char *value)
{
    return haul_parse_character(value, &options->escape);
}

static const char *
set_header(haul_file_options *options, const char *value)
{
    (void) value;
    options->header = HAUL_YES;
    return NULL;
}

static const char *
set_no_header(haul_file_options *options, const char *value)
{
    (void) value;
    options->header = HAUL_NO;
    return NULL;
}

static const char *
set_strict(haul_file_options *options, const char *value)
{
    (void) value;
    options->strict = true;
    return NULL;
}

static const char *
set_strip_nul(haul_file_options *options, const char *value)
{
    (void) value;
    options->strip_nul = true;
    return NULL;
}

static const char *
set_pad_short_rows(haul_file_options *options, const char *value)
{
    (void) value;
    options->pad_short_rows = true;
    return NULL;
}

static const char *
set_skip(haul_file_options *options, const char *value)
{
    options->skip_given = true;
    return parse_lines(value, &options->skip);
}

static const char *
set_skip_footer(haul_file_options *options, const char *value)
{
    options->footer_given = true;
    return parse_lines(value, &options->skip_footer);
}

static const char *
set_null(haul_file_options *options, const char *value)
{
    if (options->null_count == HAUL_MAX_NULLS)
        return "at most 16 spellings";
    if (strpbrk(value, "\r\n") != NULL)
        return "text without a line end";
    options->nulls[options->null_count++] = value;
    return NULL;
}

static const char *
set_type(haul_file_options *options, const char *value)
{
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
set_format_option(haul_file_options *options, const char *value)
{
    if (options->format_option_count == HAUL_MAX_FORMAT_OPTIONS)
        return "at most 16 options";
    options->format_options[options->format_option_count++] = value;
    return NULL;
}

/* Only the order of the three letters counts, so DMY, DD/MM/YYYY and %d.%m.%Y are the same. */
static const char *
set_date_format(haul_file_options *options, const char *value)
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
            options->date_order = order;
            return NULL;
        }
    return "DMY, MDY or YMD";
}

static const char *
set_decimal(haul_file_options *options, const char *value)
{
    if (strcmp(value, ".") == 0 || strcasecmp(value, "point") == 0)
        options->decimal = '.';
    else if (strcmp(value, ",") == 0 || strcasecmp(value, "comma") == 0)
        options->decimal = ',';
    else
        return "\".\" or \",\"";
    return NULL;
}

static const char *
set_blank_rows(haul_file_options *options, const char *value)
{
    if (strcmp(value, "skip") != 0 && strcmp(value, "keep") != 0)
        return "\"skip\" or \"keep\"";
    options->skip_blank = value[0] == 's' ? HAUL_YES : HAUL_NO;
    return NULL;
}

static const char *
set_max_row_size(haul_file_options *options, const char *value)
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
            options->max_row_bytes = count << units[i].shift;
            return NULL;
        }
    return "a size of up to 1GB, such as 64MB";
}

const haul_file_option haul_file_option_table[] = {
    {"format", "NAME", "csv, tsv, text, binary or a plug-in", set_format},
    {"format-option", "NAME=VALUE", "an option of a plug-in format (repeatable)",
     set_format_option},
    {"encoding", "NAME", "the file's character encoding", set_encoding},
    {"delimiter", "CHAR", "what separates fields, or \"tab\"", set_delimiter},
    {"quote", "CHAR", "what encloses fields, or \"none\"", set_quote},
    {"escape", "CHAR", "what comes before a quote inside quotes", set_escape},
    {"header", NULL, "the first row names the columns", set_header},
    {"no-header", NULL, "the first row is data", set_no_header},
    {"skip", "N", "leave out the first N lines", set_skip},
    {"skip-footer", "N", "leave out the last N lines that are not blank", set_skip_footer},
    {"blank-rows", "skip|keep", "what to do with rows that hold no value", set_blank_rows},
    {"pad-short-rows", NULL, "load NULL for the fields that a row lacks", set_pad_short_rows},
    {"null", "TEXT", "a spelling of NULL (repeatable)", set_null},
    {"date-format", "ORDER", "DMY, MDY or YMD", set_date_format},
    {"decimal", "CHAR", "the decimal mark, \".\" or \",\"", set_decimal},
    {"strip-nul", NULL, "remove NUL bytes", set_strip_nul},
    {"columns", "LIST", "the fields to load: NAME, FIELD=NAME, or - to skip one", set_columns},
    {"type", "COL=TYPE", "a column's type in a new table (repeatable)", set_type},
    {"max-row-size", "SIZE", "refuse a longer row (default 256MB)", set_max_row_size},
    {"strict", NULL, "detect nothing and skip nothing, as COPY does", set_strict},
    {NULL, NULL, NULL, NULL}};
