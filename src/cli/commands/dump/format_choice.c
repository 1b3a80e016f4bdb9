/*
 * format_choice.c: the options about a dump's files, and the format and compression that follow
 * from those options and the output's name.
 */
#include "cli/commands/dump/format_choice.h"

#include "cli/commands/dump/json_array.h"
#include "cli/commands/dump/precision.h"
#include "cli/commands/dump/workbook.h"
#include "cli/common/plugins.h"
#include "cli/common/suffixes.h"
#include "cli/input/file_name.h"
#include "cli/input/file_options.h"
#include "core/format/builtin.h"
#include "core/format/registry.h"
#include "core/io/suffix.h"
#include "core/scan/kernel.h"

#include <ctype.h>
#include <stdlib.h>

#define LEAST_SPLIT_BYTES 1024

/* Reads --split-size, with a unit such as MB in any case. */
static const char *
set_split_size(void *field, const char *value)
{
    char *unit;
    uint64_t count = strtoull(value, &unit, 10);

    /* Each power of 1024 has two names. */
    int position = haul_choice_position("|B|k|kB|M|MB|G|GB|T|TB", unit);
    int shift = (position - 1) / 2 * 10;

    if (!isdigit((unsigned char) *value) || position == 0 ||
        count > (uint64_t) INT64_MAX >> shift || count << shift < LEAST_SPLIT_BYTES)
        return "a size of at least 1kB, such as 100MB";
    *(uint64_t *) field = count << shift;
    return NULL;
}

#define FLAG(name) offsetof(haul_dump_flags, name)
const haul_flag haul_dump_output_flags[] = {
    {"output", 'o', HAUL_FLAG_TEXT, FLAG(path), "FILE",
     "where to write: a file, or a FOLDER/ (default: standard output)"},
    {"format", 0, HAUL_FLAG_TEXT, FLAG(format), "NAME",
     "csv, tsv, text, binary, json, xlsx or a plug-in (default: by name)"},
    {"compress", 0, HAUL_FLAG_TEXT, FLAG(compress), "NAME",
     "gzip, zstd, lz4 or none (default: by name)"},
    {"delimiter", 0, HAUL_FLAG_TEXT, FLAG(delimiter), "CHAR", "what separates fields, or \"tab\""},
    {"null", 0, HAUL_FLAG_TEXT, FLAG(null), "TEXT", "how to write NULL"},
    {"header", 0, HAUL_FLAG_SWITCH, FLAG(header), NULL,
     "write the columns' names first (default for csv and tsv)"},
    {"no-header", 0, HAUL_FLAG_SWITCH, FLAG(no_header), NULL, "write only the rows"},
    {"format-option", 0, HAUL_FLAG_LIST, FLAG(options), "NAME=VALUE",
     "an option of a plug-in format (repeatable)"},
    {"find-precision", 0, HAUL_FLAG_SWITCH, FLAG(find_precision), NULL,
     "measure numeric columns, so that Parquet and Arrow get decimals"},
    {0}};

const haul_flag haul_dump_part_flags[] = {
    {"split-size", 0, HAUL_FLAG_CUSTOM, FLAG(split_bytes), "SIZE",
     "write files of at most SIZE before compression, such as 100MB", set_split_size},
    {"partition-by", 0, HAUL_FLAG_TEXT, FLAG(partition_by), "COLUMNS",
     "write a folder COLUMN=VALUE for each value, as Hive does"},
    {0}};

const haul_flag haul_dump_spreadsheet_flags[] = {
    {"encoding", 0, HAUL_FLAG_TEXT, FLAG(encoding), "NAME",
     "the character encoding (default: UTF-8)"},
    {"bom", 0, HAUL_FLAG_SWITCH, FLAG(bom), NULL, "start with a byte-order mark"},
    {"decimal", 0, HAUL_FLAG_TEXT, FLAG(decimal), "CHAR",
     "the decimal mark, \".\" or \",\"; a comma makes csv's delimiter \";\""},
    {"escape-formulas", 0, HAUL_FLAG_SWITCH, FLAG(escape_formulas), NULL,
     "put ' before text that a spreadsheet would run"},
    {0}};

/* The formats whose writers are part of the command.  The list ends with NULL. */
static const haul_format *const command_formats[] = {
    &haul_workbook_format,
    &haul_json_array_format,
    NULL,
};

/* The one of those that the suffix of the path's first `stem` bytes names, or NULL. */
static const char *
command_format_of_name(const char *path, size_t stem)
{
    for (const haul_format *const *format = command_formats; *format != NULL; format++)
        if (haul_has_suffix(path, stem, (*format)->suffixes[0]))
            return (*format)->name;
    return NULL;
}

/* The format of that name, which has a writer; or throws. */
static const haul_format *
find_format(const char *name)
{
    haul_error error = {0};
    const haul_format *found;

    for (const haul_format *const *format = command_formats; *format != NULL; format++)
        if (strcmp((*format)->name, name) == 0)
            return *format;
    found = strcmp(name, "tsv") == 0 ? &haul_csv_format
                                     : haul_format_load(haul_plugin_folder(), name, &error);
    if (found == NULL)
        haul_throw_error(&error, "--format");
    if (found->writer == NULL)
        haul_throw_usage("format %s can only be read", name);
    return found;
}

bool
haul_dump_names_file(const char *path)
{
    size_t length = strlen(path);

    return (length == 0 || path[length - 1] != '/') &&
           (strcmp(path, "-") == 0 || haul_format_of_name(path) != NULL ||
            haul_compression_of_path(path, &length) != HAUL_COMPRESSION_NONE ||
            haul_find_foreign_suffix(path, length) != NULL);
}

/* Whether a format's file is a workbook, which is compressed already and has a header. */
static bool
is_workbook(const haul_format *format)
{
    return strcmp(format->name, "xlsx") == 0;
}

/* Refuses a file name that promises what cannot be written, and warns if options overrule it. */
static void
check_name(const haul_dump_encoder *encoder, haul_compression compression,
           const haul_dump_flags *flags)
{
    size_t stem;
    haul_compression suffix_compression = haul_compression_of_path(flags->path, &stem);
    const haul_foreign_suffix *foreign = haul_find_foreign_suffix(flags->path, stem);
    const char *named = encoder->format_of_name;

    if (foreign != NULL && command_format_of_name(flags->path, stem) == NULL &&
        !(foreign->is_loose && flags->format != NULL))
        haul_throw(HAUL_EXIT_USAGE,
                   "the name \"%s\" promises %s, which pg_haul does not write\nhint: %s",
                   flags->path, foreign->what, foreign->hint);

    /* Any text may be called .txt or .json. */
    if (flags->format != NULL && named != NULL && strcmp(flags->format, named) != 0 &&
        strcmp(named, "json") != 0 &&
        !(strcmp(named, "text") == 0 && encoder->format == &haul_csv_format))
        haul_warning("%s is written in format %s, though its name says %s", flags->path,
                     flags->format, named);
    if (compression != suffix_compression &&
        (named != NULL || suffix_compression != HAUL_COMPRESSION_NONE))
        haul_warning("%s is written with compression %s, though its name says %s", flags->path,
                     haul_compression_name(compression), haul_compression_name(suffix_compression));
}

/* Sets the encoder's format by the options or the file's name.  Returns the compression. */
static haul_compression
choose_format(haul_dump_encoder *encoder, haul_dump_flags *flags)
{
    const char *name = flags->format;
    size_t stem;
    haul_compression compression = haul_compression_of_path(flags->path, &stem);

    if (flags->compress != NULL && !haul_compression_named(flags->compress, &compression))
        haul_throw_usage("--compress takes one of " HAUL_COMPRESSION_NAMES);
    encoder->format_of_name = command_format_of_name(flags->path, stem);
    if (encoder->format_of_name == NULL)
        encoder->format_of_name = haul_format_of_name(flags->path);
    if (name == NULL)
        name = encoder->format_of_name != NULL ? encoder->format_of_name : "csv";

    encoder->format = find_format(name);
    if (is_workbook(encoder->format) && compression != HAUL_COMPRESSION_NONE)
        haul_throw_usage("a workbook is compressed already, and cannot be compressed again");
    check_name(encoder, compression, flags);
    encoder->format_was_given = flags->format != NULL;
    flags->format = name;
    return compression;
}

/* Appends an option for the format's writer to `options`, or throws if the format has no such
 * option. */
static void
add_option(haul_dump_encoder *encoder, haul_option *options, const char *name, const char *value)
{
    if (!haul_names_include(encoder->format->write_options, name))
        haul_throw_usage("format %s has no option \"%s\"", encoder->format->name, name);
    options[encoder->setup.option_count++] = (haul_option){name, value};
}

/*
 * Checks a built-in format's delimiter and NULL marker as ProcessCopyOptions() does, since the
 * server never sees those of rows that are encoded here.
 */
static void
check_markers(const haul_dump_encoder *encoder, char delimiter, const char *null)
{
    bool csv = encoder->format == &haul_csv_format;

    if (delimiter == '\0')
        delimiter = csv ? ',' : '\t';
    if (strchr(csv ? "\"" : "\\.abcdefghijklmnopqrstuvwxyz0123456789", delimiter) != NULL)
        haul_throw_usage("\"%c\" cannot be the delimiter of format %s", delimiter,
                         encoder->format->name);
    if (null != NULL && (strchr(null, delimiter) || strpbrk(null, csv ? "\r\n\"" : "\r\n")))
        haul_throw_usage("--null cannot hold the delimiter, a quote or a line end");
}

/* Turns the command's options into those of the format's writer. */
static void
choose_options(haul_dump_encoder *encoder, const haul_dump_flags *flags)
{
    /* The three more are the delimiter, the NULL marker and the header. */
    haul_option *options = haul_alloc(flags->options.count + 3, sizeof(*options));
    char delimiter = strcmp(flags->format, "tsv") == 0 ? '\t' : '\0';
    const char *valid =
        flags->delimiter ? haul_parse_character(flags->delimiter, &delimiter) : NULL;

    encoder->setup = (haul_setup){.host = &haul_kernel_find("auto")->host, .options = options};
    if (valid != NULL)
        haul_throw_usage("--delimiter takes %s", valid);
    if (delimiter == '\0' && encoder->has_decimal_comma && encoder->format == &haul_csv_format)
        delimiter = ';';
    if (delimiter != '\0')
        add_option(encoder, options, "delimiter", haul_string("%c", delimiter));
    if (flags->null != NULL)
        add_option(encoder, options, "null", flags->null);
    if (!flags->no_header &&
        (flags->header || encoder->format == &haul_csv_format || is_workbook(encoder->format)))
        add_option(encoder, options, "header", "true");

    if (haul_format_builtin(encoder->format->name) != NULL)
    {
        check_markers(encoder, delimiter, flags->null);
        if (flags->options.count > 0)
            haul_throw_usage("--format-option applies to plug-in formats");
    }
    for (size_t i = 0; i < flags->options.count; i++)
    {
        haul_option option = haul_parse_format_option(flags->options.items[i]);

        add_option(encoder, options, option.name, option.value);
    }
}

/* The suffix by which a load knows a format and a compression, from malloc. */
static char *
suffix_for(const haul_format *format, const char *name, haul_compression compression)
{
    if (format == &haul_text_format)
        name = "copy";
    else if (format != &haul_csv_format && format->suffixes != NULL && format->suffixes[0] != NULL)
        name = format->suffixes[0] + 1;
    return haul_string(".%s%s", name,
                       compression != HAUL_COMPRESSION_NONE ? haul_compression_suffix(compression)
                                                            : "");
}

/* Applies the flags that only text and CSV have. */
static void
choose_spelling(const haul_dump_flags *flags, haul_dump_encoder *encoder, haul_dump_layout *layout)
{
    const char *given = flags->escape_formulas    ? "--escape-formulas"
                        : flags->encoding != NULL ? "--encoding"
                        : flags->decimal != NULL  ? "--decimal"
                        : flags->bom              ? "--bom"
                                                  : NULL;
    const char *decimal = flags->decimal != NULL ? flags->decimal : ".";

    if (given != NULL && encoder->format != &haul_csv_format &&
        encoder->format != &haul_text_format)
        haul_throw_usage("%s applies to csv, tsv and text", given);
    encoder->escape_formulas = flags->escape_formulas;
    encoder->has_decimal_comma = haul_choice_position(",|comma", decimal) > 0;
    if (!encoder->has_decimal_comma && haul_choice_position(".|point", decimal) == 0)
        haul_throw_usage("--decimal takes \".\" or \",\"");
    layout->charset = haul_dump_choose_charset(flags->encoding, flags->bom);
}

/* The names in a list such as "a, b", which may be NULL.  They last as long as the process. */
static haul_strings
split_names(const char *list)
{
    static haul_arena arena;
    haul_strings names = {0};

    for (const char *at = list; at != NULL; at = strchr(at, ','), at += at != NULL)
    {
        const char *name = at + strspn(at, " ");
        size_t length = strcspn(name, ",");

        while (length > 0 && name[length - 1] == ' ')
            length--;
        if (length == 0)
            haul_throw_usage("--partition-by takes the names of columns, with commas between them");
        haul_arena_push(&arena, &names, "%.*s", (int) length, name);
    }
    return names;
}

void
haul_dump_choose_format(haul_dump_flags *flags, bool is_folder, haul_dump_encoder *encoder,
                        haul_dump_layout *layout)
{
    haul_dump_flags chosen = *flags;

    if (is_folder)
        chosen.path = "";
    layout->compression = choose_format(encoder, &chosen);
    flags->format = chosen.format;
    choose_spelling(flags, encoder, layout);
    if (flags->find_precision && !haul_format_needs_precision(encoder->format))
        haul_throw_usage("--find-precision applies to parquet and arrow");

    /* Without a header, a load could take a row that holds the columns' names for one. */
    chosen.header |= is_folder && encoder->format == &haul_text_format;
    choose_options(encoder, &chosen);
    if (!is_folder)
        return;

    /* A load goes by the names of a folder's files alone. */
    encoder->format_was_given = false;
    encoder->format_of_name = flags->format;
    layout->suffix = suffix_for(encoder->format, flags->format, layout->compression);
    layout->split_bytes = flags->split_bytes;
    layout->partition_by = split_names(flags->partition_by);
}
