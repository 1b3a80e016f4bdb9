/*
 * command.c: "pg_haul dump": its options, its steps, and its summary.
 * transfer.h has the overview.
 */
#include "cli/commands/commands.h"
#include "cli/commands/dump/format_choice.h"
#include "cli/commands/dump/tables.h"
#include "cli/common/json.h"
#include "cli/common/progress.h"
#include "cli/common/suffixes.h"
#include "cli/input/file_name.h"
#include "core/format/builtin.h"

#include <inttypes.h>

#define MOST_JOBS 64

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

static void
parse_arguments(source_options *source, haul_dump_flags *flags, int argc, char **argv)
{
    const haul_flag_group groups[] = {{"What to dump", source_flags, source},
                                      {"Output", haul_dump_output_flags, flags},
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
print_summary(const haul_export *export, const haul_dump_file *file, const haul_dump_flags *flags,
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
dump_to_file(const source_options *source, haul_dump_flags *flags)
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
    file.compression = haul_dump_choose_format(&encoder, flags);
    haul_dump_choose_options(&encoder, flags);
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

static void
dump_to_folder(const source_options *source, haul_dump_flags *flags)
{
    haul_folder_dump dump = {.login = source->login,
                             .request = source->request,
                             .jobs = source->jobs,
                             .path = flags->path};
    haul_failure failure = {0};

    /* The folder's name says nothing of the format.  A load goes by the files' names alone. */
    flags->path = "";
    dump.compression = haul_dump_choose_format(&dump.encoder, flags);

    /* Without a header, a load could take a row that holds the columns' names for one. */
    flags->header |= dump.encoder.format == &haul_text_format;
    haul_dump_choose_options(&dump.encoder, flags);
    dump.format_name = flags->format;
    dump.suffix = haul_dump_suffix(dump.encoder.format, flags->format, dump.compression);
    dump.encoder.format_was_given = false;
    dump.encoder.format_of_name = flags->format;
    if (!haul_try(haul_dump_tables, &dump, &failure))
        haul_exit_with_failure(&failure);
}

haul_exit
haul_dump_command(int argc, char **argv)
{
    source_options source = {.jobs = 1};
    haul_dump_flags flags = {.path = "-"};

    parse_arguments(&source, &flags, argc, argv);
    if (wants_folder(&source.request, flags.path))
        dump_to_folder(&source, &flags);
    else
        dump_to_file(&source, &flags);
    return HAUL_EXIT_OK;
}
