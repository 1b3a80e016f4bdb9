/*
 * recognise.c: a file's compression, format and encoding.  Content outranks the name, since names
 * are often wrong, and --format outranks both.
 */
#include "cli/detect/findings.h"

#include "cli/common/plugins.h"
#include "core/format/builtin.h"
#include "core/format/registry.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define SAVE_AS_CSV "In the spreadsheet program, choose File, Save As, and the type \"CSV UTF-8\"."
#define UNPACK "Unpack it first, or pipe it in: pg_haul reads gzip, zstd and lz4."
#define SIGNATURE(text) text, sizeof(text) - 1

#define TAR_HEADER_BYTES 512
#define TAR_SIGNATURE_AT 257

/* Files that people try to load, and that no format reads.  The first match counts. */
static const struct
{
    const char *signature;
    size_t length;
    const char *inside; /* must be somewhere in the start too, or NULL */
    const char *what;
    const char *hint;
} strangers[] = {
    {SIGNATURE("PK\3\4"), "opendocument.spreadsheet", "an OpenDocument workbook", SAVE_AS_CSV},
    {SIGNATURE("PK\3\4"), "xl/", "an Excel workbook", SAVE_AS_CSV},
    {SIGNATURE("PK\3\4"), "[Content_Types]", "an Excel workbook or the like", SAVE_AS_CSV},
    {SIGNATURE("PK\3\4"), NULL, "a zip archive, or a workbook", UNPACK " Save a workbook as CSV."},
    {SIGNATURE("\xD0\xCF\x11\xE0"), NULL, "an Excel workbook or the like", SAVE_AS_CSV},
    {SIGNATURE("\xFD"
               "7zXZ"),
     NULL, "compressed with xz", UNPACK},
    {SIGNATURE("BZh"), "1AY&SY", "compressed with bzip2", UNPACK},
    {SIGNATURE("7z\xBC\xAF"), NULL, "a 7-Zip archive", UNPACK},
    {SIGNATURE("PGDMP\1"), NULL, "an archive of pg_dump's", "Restore it with pg_restore."},
    {SIGNATURE("--\n-- PostgreSQL database"), NULL, "a script of pg_dump's", "Run it with psql."},
    {SIGNATURE("SQLite format 3\0"), NULL, "an SQLite database", "Export a table as CSV."},
    {SIGNATURE("%PDF-"), NULL, "a PDF document", "Export the table as CSV."},
    {SIGNATURE("PAR1\x15"), NULL, "a Parquet file", "Install pg_haul's parquet plug-in."},
    {SIGNATURE("ARROW1\0"), NULL, "an Arrow file", "Install pg_haul's arrow plug-in."},
};

static const struct
{
    const char *format;
    const char *suffix;
    haul_flavour flavour;
} flavours[] = {{"csv", ".csv", HAUL_FLAVOUR_CSV},
                {"tsv", ".tsv", HAUL_FLAVOUR_TSV},
                {"tsv", ".tab", HAUL_FLAVOUR_TSV},
                {"text", ".txt", HAUL_FLAVOUR_TEXT},
                {"text", ".copy", HAUL_FLAVOUR_TEXT}};

static bool
starts_with(const haul_buffer *start, const char *signature, size_t length)
{
    return start->data != NULL && start->length >= length &&
           memcmp(start->data, signature, length) == 0;
}

static bool
refuse_stranger(const char *what, const char *hint, haul_problem *problem)
{
    haul_refuse(problem, HAUL_ERROR_DATA, 0, "this is %s, which pg_haul does not read", what);
    return haul_advise(problem, "%s", hint);
}

/* A tar header has its signature after the first member's name, which is padded with NULs. */
static bool
is_tar_archive(const haul_buffer *start)
{
    return start->length >= TAR_HEADER_BYTES && start->data[TAR_SIGNATURE_AT - 1] == '\0' &&
           memcmp(start->data + TAR_SIGNATURE_AT, SIGNATURE("ustar")) == 0;
}

/* Whether the text starts with [ and {, and then a quoted key, among white space. */
static bool
is_json_array(const haul_buffer *start)
{
    size_t at = starts_with(start, SIGNATURE("\xEF\xBB\xBF")) ? 3 : 0;

    for (const char *wanted = "[{\""; *wanted != '\0'; wanted++, at++)
    {
        while (at < start->length && isspace((unsigned char) start->data[at]))
            at++;
        if (at == start->length || start->data[at] != *wanted)
            return false;
    }
    return true;
}

static bool
check_not_stranger(const haul_findings *found, haul_problem *problem)
{
    const haul_file_options *options = found->options;
    const haul_buffer *start = &found->start;

    for (size_t i = 0; i < haul_lengthof(strangers); i++)
    {
        const char *inside = strangers[i].inside;

        if (starts_with(start, strangers[i].signature, strangers[i].length) &&
            (inside == NULL || memmem(start->data, start->length, inside, strlen(inside)) != NULL))
            return refuse_stranger(strangers[i].what, strangers[i].hint, problem);
    }

    /* Under a name such as .csv, or with a dialect given, each line may be one JSON value. */
    if (found->flavour == HAUL_FLAVOUR_UNKNOWN && options->delimiter == '\0' &&
        !options->no_quote && !options->strict && is_json_array(start))
        return refuse_stranger("a JSON array",
                               "Turn it into JSON Lines, as jq -c '.[]' does. If each line is one "
                               "value, pass --format.",
                               problem);
    return true;
}

const char *
haul_format_of_name(const char *path)
{
    const haul_format *format;
    size_t stem = strlen(path);

    (void) haul_compression_of_path(path, &stem);
    for (size_t i = 0; i < haul_lengthof(flavours); i++)
    {
        size_t length = strlen(flavours[i].suffix);

        if (stem >= length && strncasecmp(path + stem - length, flavours[i].suffix, length) == 0)
            return flavours[i].format;
    }
    format = haul_format_of_path(haul_plugin_folder(), path, stem);
    return format != NULL ? format->name : NULL;
}

static haul_flavour
flavour_of(const char *format)
{
    for (size_t i = 0; format != NULL && i < haul_lengthof(flavours); i++)
        if (strcasecmp(format, flavours[i].format) == 0)
            return flavours[i].flavour;
    return HAUL_FLAVOUR_UNKNOWN;
}

static bool
find_format(haul_findings *found, const char *path, haul_problem *problem)
{
    const haul_buffer *start = &found->start;
    const char *name = found->options->format;
    haul_input *input = &found->input;
    haul_error error = {0};

    if (name == NULL)
    {
        const haul_format *claimant =
            starts_with(start, SIGNATURE("PGCOPY\n\377"))
                ? &haul_binary_format
                : haul_format_of_content(haul_plugin_folder(), start->data, start->length);

        name = haul_format_of_name(path);

        /* A text format's first bytes, such as a brace, may also start a line of a CSV file. */
        if (claimant != NULL &&
            (name == NULL || claimant == &haul_binary_format || claimant->reader->fetch != NULL))
            name = claimant->name;
    }
    found->flavour = flavour_of(name);

    found->delimited = name == NULL || found->flavour != HAUL_FLAVOUR_UNKNOWN;
    input->format =
        found->delimited ? &haul_csv_format : haul_format_load(haul_plugin_folder(), name, &error);
    if (input->format == NULL)
        return haul_refuse_for(problem, &error, 0);
    if (input->format->reader == NULL)
        return haul_refuse(problem, HAUL_ERROR_OPTION, 0, "format %s can only be written", name);
    return !found->delimited || check_not_stranger(found, problem);
}

/* An option that would be ignored is more likely a mistake than a wish. */
static bool
check_options_apply(const haul_findings *found, haul_problem *problem)
{
    const haul_file_options *options = found->options;
    bool delimited = found->delimited;
    bool textual = found->textual;
    const struct
    {
        bool idle;
        const char *names;
    } uses[] = {
        {!delimited &&
             (options->delimiter || options->quote || options->escape || options->null_count > 0),
         "--delimiter, --quote, --escape and --null"},
        {!delimited && (options->header == HAUL_YES || options->skip_blank != HAUL_DETECT ||
                        options->pad_short_rows || options->decimal == ','),
         "--header, --blank-rows, --pad-short-rows and --decimal"},
        {!textual && (options->skip + options->skip_footer > 0 || options->strip_nul ||
                      options->encoding != NULL || options->date_order != HAUL_ORDER_UNKNOWN),
         "--skip, --skip-footer, --strip-nul, --encoding and --date-format"}};

    for (size_t i = 0; i < haul_lengthof(uses); i++)
        if (uses[i].idle)
            return haul_refuse(problem, HAUL_ERROR_OPTION, 0, "%s do not apply to format %s",
                               uses[i].names, found->input.format->name);
    return !options->no_quote || options->escape == '\0' ||
           haul_refuse(problem, HAUL_ERROR_OPTION, 0, "--escape does not apply with --quote none");
}

static bool
set_format_options(haul_findings *found, haul_problem *problem)
{
    const haul_file_options *given = found->options;
    const haul_format *format = found->input.format;
    haul_option *options =
        haul_pool_array(&found->pool, given->format_option_count + 1, sizeof(*options));
    size_t count = 0;

    for (; count < given->format_option_count; count++)
    {
        haul_option option = haul_parse_format_option(given->format_options[count]);
        const char *name = haul_pool_text(&found->pool, option.name, strlen(option.name));

        free((char *) option.name);
        if (found->delimited || !haul_names_include(format->read_options, name))
            return haul_refuse(problem, HAUL_ERROR_OPTION, 0,
                               "format %s takes no --format-option \"%s\"", format->name, name);
        options[count] = (haul_option){name, option.value};
    }

    /* To pick some fields is to pass over the others.  The first of two like options counts. */
    if (given->columns != NULL && haul_names_include(format->read_options, "unknown_keys"))
        options[count++] = (haul_option){"unknown_keys", "ignore"};
    found->input.setup.options = options;
    found->input.setup.option_count = count;
    return true;
}

static bool
find_encoding(haul_findings *found, haul_problem *problem)
{
    haul_file_options options = *found->options;

    /* A format that is UTF-8 by definition is converted only if a mark or the user says so. */
    options.strict |= (found->input.format->flags & HAUL_FORMAT_TEXTUAL) == 0;
    if (!haul_charset_detect(&found->start, found->start_is_whole, &options, &found->pool,
                             &found->charset, problem))
        return false;
    if (found->charset.overruled)
        haul_guess(found, "Leave out --encoding for this file.",
                   "the file starts with the byte-order mark of %s, and is read as that and not as "
                   "--encoding says",
                   found->charset.name);
    return true;
}

bool
haul_recognise(haul_findings *found, const char *path, haul_problem *problem)
{
    haul_input *input = &found->input;
    bool textual;

    if (!haul_read_start(found, problem))
        return false;
    input->compression = haul_compression_of_content(found->start.data, found->start.length);
    if (input->compression != HAUL_COMPRESSION_NONE && !haul_read_start(found, problem))
        return false;
    if (is_tar_archive(&found->start))
        return refuse_stranger("a tar archive", "Unpack it first, or pipe one file in: tar -xOf.",
                               problem);
    if (!find_format(found, path, problem))
        return false;

    textual = (input->format->flags & (HAUL_FORMAT_TEXTUAL | HAUL_FORMAT_UTF8)) != 0;
    found->textual = textual && input->format->reader->fetch == NULL;
    found->has_named_rows = found->textual && (input->format->flags & HAUL_FORMAT_BY_NAME) != 0;
    found->skipped_unseen = found->options->skip;
    return check_options_apply(found, problem) && set_format_options(found, problem) &&
           (!found->textual || find_encoding(found, problem));
}
