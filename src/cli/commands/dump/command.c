/*
 * command.c: "pg_haul dump": its options, its choice of format, and its summary.
 * transfer.h has the overview.
 */
#include "cli/commands/commands.h"
#include "cli/commands/dump/tables.h"
#include "cli/common/json.h"
#include "cli/common/plugins.h"
#include "cli/common/progress.h"
#include "cli/common/suffixes.h"
#include "cli/input/file_name.h"
#include "cli/input/file_options.h"
#include "core/format/builtin.h"
#include "core/format/registry.h"
#include "core/scan/kernel.h"

#include <inttypes.h>

#define MOST_JOBS 64

/* The options about the file, as given; choose_format() sets `format` if it was not. */
typedef struct file_flags
{
    const char *path;
    const char *format;
    const char *compress;
    const char *delimiter;
    const char *null;
    bool header, no_header, escape_formulas;
    haul_strings options; /* of --format-option */
} file_flags;

/* The options about the rows, as given. */
typedef struct source_options
{
    haul_login login;
    haul_dump_request request;
    const char *query;
    int64_t jobs;
} source_options;

#define SOURCE(name) offsetof(source_options, name)
static const haul_flag source_flags[] = {
    {"table", 't', HAUL_FLAG_LIST, SOURCE(request.tables), "TABLE",
     "a table or view; for a folder, also a pattern (repeatable)"},
    {"schema", 'n', HAUL_FLAG_LIST, SOURCE(request.schemas), "SCHEMA",
     "dump all the tables of a schema to a folder (repeatable)"},
    {"query", 0, HAUL_FLAG_TEXT, SOURCE(query), "SQL", "dump a query's rows instead"},
    {"jobs", 'j', HAUL_FLAG_COUNT, SOURCE(jobs), "N",
     "read over N connections; one table's rows then come in any order"},
    {"enable-row-security", 0, HAUL_FLAG_SWITCH, SOURCE(request.row_security), NULL,
     "dump only the rows that policies show, rather than fail"},
    {0}};

#define FLAG(name) offsetof(file_flags, name)
static const haul_flag output_flags[] = {
    {"output", 'o', HAUL_FLAG_TEXT, FLAG(path), "FILE",
     "where to write: a file, or a FOLDER/ (default: standard output)"},
    {"format", 0, HAUL_FLAG_TEXT, FLAG(format), "NAME",
     "csv, tsv, text, binary or a plug-in (default: by name, or csv)"},
    {"compress", 0, HAUL_FLAG_TEXT, FLAG(compress), "NAME",
     "gzip, zstd, lz4 or none (default: by name)"},
    {"delimiter", 0, HAUL_FLAG_TEXT, FLAG(delimiter), "CHAR", "what separates fields, or \"tab\""},
    {"null", 0, HAUL_FLAG_TEXT, FLAG(null), "TEXT", "how to write NULL"},
    {"header", 0, HAUL_FLAG_SWITCH, FLAG(header), NULL,
     "write the columns' names first (default for csv and tsv)"},
    {"no-header", 0, HAUL_FLAG_SWITCH, FLAG(no_header), NULL, "write only the rows"},
    {"format-option", 0, HAUL_FLAG_LIST, FLAG(options), "NAME=VALUE",
     "an option of a plug-in format (repeatable)"},
    {"escape-formulas", 0, HAUL_FLAG_SWITCH, FLAG(escape_formulas), NULL,
     "put ' before text that a spreadsheet would run"},
    {0}};

/* Refuses a file name that promises what cannot be written, and warns if options overrule it. */
static void
check_name(const haul_dump_encoder *encoder, haul_compression compression, const file_flags *flags)
{
    size_t stem;
    haul_compression suffix_compression = haul_compression_of_path(flags->path, &stem);
    const haul_foreign_suffix *foreign = haul_find_foreign_suffix(flags->path, stem);
    const char *named = encoder->format_of_name;

    if (foreign != NULL && !(foreign->is_loose && flags->format != NULL))
        haul_throw(HAUL_EXIT_USAGE,
                   "the name \"%s\" promises %s, which pg_haul does not write\nhint: %s",
                   flags->path, foreign->what, foreign->hint);

    /* Any text may be called .txt. */
    if (flags->format != NULL && named != NULL && strcmp(flags->format, named) != 0 &&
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
choose_format(haul_dump_encoder *encoder, file_flags *flags)
{
    const char *name = flags->format;
    haul_error error = {0};
    size_t stem;
    haul_compression compression = haul_compression_of_path(flags->path, &stem);

    if (flags->compress != NULL && !haul_compression_named(flags->compress, &compression))
        haul_throw_usage("--compress takes one of " HAUL_COMPRESSION_NAMES);
    encoder->format_of_name = haul_format_of_name(flags->path);
    if (name == NULL)
        name = encoder->format_of_name != NULL ? encoder->format_of_name : "csv";

    encoder->format = strcmp(name, "tsv") == 0
                          ? &haul_csv_format
                          : haul_format_load(haul_plugin_folder(), name, &error);
    if (encoder->format == NULL)
        haul_throw_error(&error, "--format");
    if (encoder->format->writer == NULL)
        haul_throw_usage("format %s can only be read", name);
    check_name(encoder, compression, flags);
    encoder->format_was_given = flags->format != NULL;
    flags->format = name;
    encoder->escape_formulas = flags->escape_formulas;
    if (encoder->escape_formulas && encoder->format != &haul_csv_format &&
        encoder->format != &haul_text_format)
        haul_throw_usage("--escape-formulas applies to csv, tsv and text");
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
choose_options(haul_dump_encoder *encoder, const file_flags *flags)
{
    /* The three more are the delimiter, the NULL marker and the header. */
    haul_option *options = haul_alloc(flags->options.count + 3, sizeof(*options));
    char delimiter = strcmp(flags->format, "tsv") == 0 ? '\t' : '\0';
    const char *valid =
        flags->delimiter ? haul_parse_character(flags->delimiter, &delimiter) : NULL;

    encoder->setup = (haul_setup){.host = &haul_kernel_find("auto")->host, .options = options};
    if (valid != NULL)
        haul_throw_usage("--delimiter takes %s", valid);
    if (delimiter != '\0')
        add_option(encoder, options, "delimiter", haul_string("%c", delimiter));
    if (flags->null != NULL)
        add_option(encoder, options, "null", flags->null);
    if (!flags->no_header && (flags->header || encoder->format == &haul_csv_format))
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

static void
parse_arguments(source_options *source, file_flags *flags, int argc, char **argv)
{
    const haul_flag_group groups[] = {{"What to dump", source_flags, source},
                                      {"Output", output_flags, flags},
                                      {"Connection", haul_login_flags, &source->login},
                                      {0}};
    const haul_usage usage = {
        "dump (-t TABLE | --query SQL) [-o FILE] [OPTION]...\n"
        "  pg_haul dump (--schema SCHEMA... | -t PATTERN...) -o FOLDER/ [OPTION]...",
        "Writes a table or a query to a file, or many tables to a folder, from one\n"
        "snapshot. The files appear only when they are complete.",
        groups,
        "  pg_haul dump -d shop -t orders -o orders.csv\n"
        "  pg_haul dump -d shop -t orders -o orders.jsonl.zst -j 4\n"
        "  pg_haul dump -d shop --query 'SELECT * FROM orders WHERE paid' | head\n"
        "  pg_haul dump -d shop --schema public -o shop/ --compress zstd -j 4\n"};
    const haul_dump_request *request = &source->request;

    if (haul_parse_flags(&usage, argc, argv).count > 0)
        haul_throw_usage("name the table with -t, and the file with -o");
    if (request->schemas.count > 0 && (request->tables.count > 0 || source->query != NULL))
        haul_throw_usage("--schema cannot be combined with -t or --query; -t takes SCHEMA.PATTERN");
    if (request->schemas.count == 0 && (request->tables.count == 0) == (source->query == NULL))
        haul_throw_usage("give either -t or --query, or else --schema");
    if (source->jobs < 1 || source->jobs > MOST_JOBS)
        haul_throw_usage("--jobs takes a number from 1 to %d", MOST_JOBS);
    if (source->query != NULL)
        source->query = haul_bare_query(source->query);
}

/* Whether the options ask for a file for each table.  Throws if so, and -o names no folder. */
static bool
wants_folder(const haul_dump_request *request, const char *path)
{
    size_t length = strlen(path);
    bool is_many = request->schemas.count > 0;

    for (size_t i = 1; i < request->tables.count; i++)
        is_many |= strcmp(request->tables.items[i], request->tables.items[0]) != 0;
    if (length > 0 && path[length - 1] == '/')
        return is_many || request->tables.count > 0;
    if (is_many && (strcmp(path, "-") == 0 || haul_format_of_name(path) != NULL ||
                    haul_compression_of_path(path, &length) != HAUL_COMPRESSION_NONE ||
                    haul_find_foreign_suffix(path, length) != NULL))
        haul_throw_usage(request->schemas.count > 0
                             ? "--schema needs -o FOLDER/"
                             : "--table may be given only once, except with -o FOLDER/");
    return is_many;
}

static void
print_summary(const haul_export *export, const haul_dump_file *file, const file_flags *flags,
              double seconds)
{
    bool piped = haul_stdout_is_data;
    haul_json json;

    if (!haul_json_wanted)
    {
        haul_notice("dumped %" PRIu64 " row%s to %s in %.2f s (%" PRIu64 " bytes)", file->rows,
                    haul_plural(file->rows), piped ? "standard output" : flags->path, seconds,
                    file->bytes);
        return;
    }
    json = haul_json_begin(piped ? stderr : stdout);
    haul_json_string(&json, "table", export->relation.label);
    haul_json_string(&json, "file", flags->path);
    haul_json_string(&json, "format", flags->format);
    haul_json_string(&json, "compression", haul_compression_name(file->compression));
    haul_json_integer(&json, "rows", (int64_t) file->rows);
    haul_json_integer(&json, "bytes", (int64_t) file->bytes);
    haul_json_integer(&json, "connections", (int64_t) export->connection_count);
    haul_json_real(&json, "seconds", seconds);
    haul_json_end(&json);
}

static void
dump_to_file(const source_options *source, file_flags *flags)
{
    haul_export export = {.login = source->login,
                          .table_name =
                              source->query == NULL ? source->request.tables.items[0] : NULL,
                          .query = source->query,
                          .jobs = source->jobs,
                          .row_security = source->request.row_security};
    haul_dump_encoder encoder = {0};
    haul_dump_file file = {0};
    double start = haul_now();

    haul_stdout_is_data = strcmp(flags->path, "-") == 0;
    file.compression = choose_format(&encoder, flags);
    choose_options(&encoder, flags);
    file.output = haul_atomic_file_open(flags->path);
    haul_stdout_is_data = haul_atomic_file_kind_of(file.output) == HAUL_OUTPUT_STANDARD;
    haul_transfer_begin(&file);

    haul_export_begin(&export);
    haul_dump_encoder_open(&encoder, &export.table);
    haul_export_start(&export, &encoder);
    haul_progress_start(export.query != NULL ? "query" : export.relation.label);
    haul_transfer(&export, &encoder, &file);
    haul_progress_stop();
    haul_dump_encoder_close(&encoder);
    for (size_t i = 0; i < export.connection_count; i++)
    {
        haul_run(export.connections[i], "COMMIT");
        haul_disconnect(export.connections[i]);
    }

    haul_atomic_file_sync(file.output);
    haul_interrupt_hold();
    haul_atomic_file_publish(file.output);
    print_summary(&export, &file, flags, haul_now() - start);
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

static void
dump_to_folder(const source_options *source, file_flags *flags)
{
    haul_folder_dump dump = {.login = source->login,
                             .request = source->request,
                             .jobs = source->jobs,
                             .path = flags->path};
    haul_failure failure = {0};

    /* The folder's name says nothing of the format.  A load goes by the files' names alone. */
    flags->path = "";
    dump.compression = choose_format(&dump.encoder, flags);

    /* Without a header, a load could take a row that holds the columns' names for one. */
    flags->header |= dump.encoder.format == &haul_text_format;
    choose_options(&dump.encoder, flags);
    dump.format_name = flags->format;
    dump.suffix = suffix_for(dump.encoder.format, flags->format, dump.compression);
    dump.encoder.format_was_given = false;
    dump.encoder.format_of_name = flags->format;
    if (!haul_try(haul_dump_tables, &dump, &failure))
        haul_exit_with_failure(&failure);
}

haul_exit
haul_dump_command(int argc, char **argv)
{
    source_options source = {.jobs = 1};
    file_flags flags = {.path = "-"};

    parse_arguments(&source, &flags, argc, argv);
    if (wants_folder(&source.request, flags.path))
        dump_to_folder(&source, &flags);
    else
        dump_to_file(&source, &flags);
    return HAUL_EXIT_OK;
}
