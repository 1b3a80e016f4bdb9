/*
 * recognise.c: finds a file's compression and format.
 *
 * Content outranks the name, since names are often wrong, and --format outranks both.
 */
#include "cli/detect/steps.h"

#include "cli/common/plugins.h"
#include "cli/input/file_name.h"
#include "core/format/builtin.h"
#include "core/format/registry.h"

#include <stdlib.h>

#define SAVE_AS_CSV "In the spreadsheet program, choose File, Save As, and the type \"CSV UTF-8\"."
#define UNPACK "Unpack it first: pg_haul reads zip, tar, gzip, zstd, lz4, xz and bzip2."
#define NAME_IT "Save it under a name that ends in .zip or .tar, and name that file."
#define MISPLACED "on a pipe or under another name"

/* A string and its length, which strlen() would not give for one with a NUL in it. */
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
} foreign_files[] = {
    {SIGNATURE("PK\3\4"), "opendocument.spreadsheet", "an OpenDocument workbook", SAVE_AS_CSV},
    {SIGNATURE("PK\3\4"), "xl/", "an Excel workbook", SAVE_AS_CSV},
    {SIGNATURE("PK\3\4"), "[Content_Types]", "an Excel workbook or the like", SAVE_AS_CSV},
    {SIGNATURE("PK\3\4"), NULL, "a zip archive " MISPLACED, NAME_IT},
    {SIGNATURE("\xD0\xCF\x11\xE0"), NULL, "an Excel workbook or the like", SAVE_AS_CSV},
    {SIGNATURE("\xFD"
               "7zXZ"),
     NULL, "compressed twice over", UNPACK},
    {SIGNATURE("BZh"), "1AY&SY", "compressed twice over", UNPACK},
    {SIGNATURE("7z\xBC\xAF"), NULL, "a 7-Zip archive", UNPACK},
    {SIGNATURE("PGDMP\1"), NULL, "an archive of pg_dump's", "Restore it with pg_restore."},
    {SIGNATURE("--\n-- PostgreSQL database"), NULL, "a script of pg_dump's", "Run it with psql."},
    {SIGNATURE("SQLite format 3\0"), NULL, "an SQLite database", "Export a table as CSV."},
    {SIGNATURE("%PDF-"), NULL, "a PDF document", "Export the table as CSV."},
    {SIGNATURE("PAR1\x15"), NULL, "a Parquet file", "Install pg_haul's parquet plug-in."},
    {SIGNATURE("ARROW1\0"), NULL, "an Arrow file", "Install pg_haul's arrow plug-in."},
};

static bool
starts_with(const haul_buffer *start, const char *signature, size_t length)
{
    return start->data != NULL && start->length >= length &&
           memcmp(start->data, signature, length) == 0;
}

/* The printf() format of the message for a file that pg_haul cannot read. */
#define UNREADABLE_MESSAGE "this is %s, which pg_haul does not read"

/* Whether the file is a tar archive, whose signature follows a name that is padded with NULs. */
static bool
is_tar_archive(const haul_buffer *start)
{
    return start->length >= TAR_HEADER_BYTES && start->data[TAR_SIGNATURE_AT - 1] == '\0' &&
           memcmp(start->data + TAR_SIGNATURE_AT, SIGNATURE("ustar")) == 0;
}

/*
 * Whether the file is a file of rejects that still holds bare rows.  Its first row may start with
 * any signature by chance, so signatures must then be ignored.  A file of rejects that has since
 * been compressed, or saved as a workbook, shows that by its NUL bytes.
 */
static bool
is_unpacked_file_of_rejects(const haul_detector *detector)
{
    return detector->recalled_rules != NULL &&
           memchr(detector->start.data, '\0', detector->start.length) == NULL;
}

/* Throws if a file that is about to be taken for delimited text is plainly something else. */
static void
check_not_foreign(const haul_detector *detector)
{
    const haul_file_profile *profile = detector->profile;
    const haul_buffer *start = &detector->start;

    for (size_t i = 0; i < haul_lengthof(foreign_files); i++)
    {
        const char *inside = foreign_files[i].inside;

        if (starts_with(start, foreign_files[i].signature, foreign_files[i].length) &&
            (inside == NULL || memmem(start->data, start->length, inside, strlen(inside)) != NULL))
            haul_refuse_file(profile, 0, foreign_files[i].hint, UNREADABLE_MESSAGE,
                             foreign_files[i].what);
    }
}

/*
 * Sets the profile's format and `delimited`, and the detector's named_format; or throws.  A
 * delimited file gets the CSV format for now, which layout.c may change to COPY's text format.
 */
static void
find_format(haul_detector *detector, const char *path)
{
    haul_file_profile *profile = detector->profile;
    const haul_buffer *start = &detector->start;
    const char *name = profile->options->format;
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
    name = haul_find_json_shape(detector, path, name);
    detector->named_format =
        name != NULL ? haul_choice_position("csv|tsv|text", name) : HAUL_NAMED_UNKNOWN;

    /* Fields that no single byte separates are never in COPY's text format, even in a .txt file. */
    if (detector->named_format == HAUL_NAMED_TEXT && haul_splits_fields(profile->options))
    {
        if (profile->options->format != NULL)
            haul_refuse_option(profile, "", "format text needs a --delimiter of one character");
        detector->named_format = HAUL_NAMED_CSV;
    }
    profile->delimited = name == NULL || detector->named_format != HAUL_NAMED_UNKNOWN;
    profile->format = profile->delimited ? &haul_csv_format
                                         : haul_format_load(haul_plugin_folder(), name, &error);
    if (profile->format == NULL)
        haul_input_throw_error(profile->name, 0, &error);
    if (profile->format->reader == NULL)
        haul_refuse_option(profile, "", "format %s can only be written", name);
    if (is_unpacked_file_of_rejects(detector))
        return;
    if (profile->delimited)
        check_not_foreign(detector);
}

/* Throws for options that the format would ignore, which are more likely a mistake than a wish. */
static void
check_options_apply(const haul_file_profile *profile)
{
    const haul_file_options *options = profile->options;
    bool delimited = profile->delimited;
    bool textual = profile->textual;
    const struct
    {
        bool idle;
        const char *names;
    } uses[] = {
        {(!delimited || profile->sheet != NULL) &&
             (options->width_count > 0 || options->comment != NULL),
         "--widths and --comment"},
        {!delimited &&
             (options->delimiter || options->quote || options->escape || options->null_count > 0),
         "--delimiter, --quote, --escape and --null"},
        {!delimited &&
             (options->header == HAUL_YES || options->skip_blank != HAUL_DETECT ||
              (options->pad_short_rows && !profile->has_named_rows) || options->decimal == ','),
         "--header, --blank-rows, --pad-short-rows and --decimal"},
        {!textual && (options->skip.lines + options->footer.lines > 0 || options->strip_nul ||
                      options->encoding != NULL || options->date_order != HAUL_ORDER_UNKNOWN),
         "--skip, --skip-footer, --strip-nul, --encoding and --date-format"}};

    for (size_t i = 0; i < haul_lengthof(uses); i++)
        if (uses[i].idle)
            haul_refuse_option(profile, "", "%s do not apply to format %s", uses[i].names,
                               haul_format_label(profile));
    if (options->width_count > 0 &&
        (options->delimiter != HAUL_FIELD_BREAK || options->separator != NULL ||
         options->splits_at_spaces || options->quote != '\0' || options->escape != '\0'))
        haul_refuse_option(profile, "",
                           "--delimiter, --quote and --escape do not go with --widths");
    if (options->no_quote && options->escape != '\0')
        haul_refuse_option(profile, "", "--escape does not apply with --quote none");
}

/* Checks each --format-option against the format, and puts them in the profile's setup. */
static void
set_format_options(haul_file_profile *profile)
{
    const haul_file_options *given = profile->options;
    const haul_format *format = profile->format;
    haul_option *options =
        haul_arena_array(&profile->arena, given->format_option_count + 1, sizeof(*options));
    size_t count = 0;

    for (; count < given->format_option_count; count++)
    {
        haul_option option = haul_parse_format_option(given->format_options[count]);
        const char *name = haul_arena_text(&profile->arena, option.name, strlen(option.name));

        free((char *) option.name);
        if (profile->delimited || !haul_names_include(format->read_options, name))
            haul_refuse_option(profile, "", "format %s takes no --format-option \"%s\"",
                               format->name, name);
        options[count] = (haul_option){name, option.value};
    }

    /*
     * --columns picks some keys, so other keys are no error.  If the user has given unknown_keys
     * too, that value comes first in the list and wins.
     */
    if (given->columns != NULL && haul_names_include(format->read_options, "unknown_keys"))
        options[count++] = (haul_option){"unknown_keys", "ignore"};
    profile->setup = (haul_setup){.host = profile->host,
                                  .options = options,
                                  .option_count = count,
                                  .encoding = HAUL_ENCODING_UTF8};
}

void
haul_recognise(haul_detector *detector, const char *path)
{
    haul_file_profile *profile = detector->profile;
    bool holds_text;

    haul_detector_read_start(detector);
    if (!is_unpacked_file_of_rejects(detector))
        profile->compression =
            haul_compression_of_content(detector->start.data, detector->start.length);

    /* Now that the profile names the compression, a second read gives decompressed bytes. */
    if (profile->compression != HAUL_COMPRESSION_NONE)
        haul_detector_read_start(detector);
    if (!is_unpacked_file_of_rejects(detector) &&
        (profile->unpacker = haul_find_unpacker(detector)) != NULL)
        haul_detector_read_start(detector);
    if (is_tar_archive(&detector->start))
        haul_refuse_file(profile, 0, NAME_IT, UNREADABLE_MESSAGE, "a tar archive " MISPLACED);
    find_format(detector, path);

    /* A format that fetches its own input, such as Parquet, has text values but no lines. */
    holds_text = (profile->format->flags & (HAUL_FORMAT_TEXTUAL | HAUL_FORMAT_UTF8)) != 0;
    profile->textual = holds_text && profile->format->reader->fetch == NULL;
    profile->has_named_rows =
        profile->textual && (profile->format->flags & HAUL_FORMAT_BY_NAME) != 0;
    profile->skipped_lines = profile->options->skip.lines;
    check_options_apply(profile);
    set_format_options(profile);
    if (profile->textual)
        haul_find_encoding(detector);
}
