/*
 * command.c: "pg_haul dump": its options, its steps, and its summary.
 * transfer.h has the overview.
 */
#include "cli/commands/commands.h"
#include "cli/commands/dump/file_writer.h"
#include "cli/commands/dump/format_choice.h"
#include "cli/commands/dump/pattern.h"
#include "cli/commands/dump/tables.h"
#include "cli/common/json.h"
#include "cli/common/progress.h"
#include "cli/net/output.h"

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
    const haul_flag_group groups[] = {
        {"What to dump", source_flags, source},
        {"Output", haul_dump_output_flags, flags},
        {"Several files for a table", haul_dump_part_flags, flags},
        {"For spreadsheets (csv, tsv and text)", haul_dump_spreadsheet_flags, flags},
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
        "  pg_haul dump -d shop -t orders -o orders/ --format parquet --partition-by year\n"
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

/* What a dump writes. */
typedef enum dump_kind
{
    DUMP_FILE,  /* one file, of a table or a query */
    DUMP_PARTS, /* a folder of the parts of a table or a query */
    DUMP_TABLES /* a folder with a file, or a subfolder of parts, for each table */
} dump_kind;

static bool
is_pattern(const char *name)
{
    haul_arena arena = {0};
    bool has_wildcards = haul_parse_name_pattern(&arena, name).has_wildcards;

    haul_arena_free(&arena);
    return has_wildcards;
}

/* Says what the options ask for.  Throws if that is a folder, and -o names none. */
static dump_kind
choose_kind(const haul_dump_request *request, const haul_dump_flags *flags)
{
    size_t length = strlen(flags->path);
    bool is_many = request->schemas.count > 0;
    bool has_table = request->tables.count > 0;

    for (size_t i = 1; i < request->tables.count; i++)
        is_many |= strcmp(request->tables.items[i], request->tables.items[0]) != 0;
    if (is_many && haul_dump_names_file(flags->path))
        haul_throw_usage(request->schemas.count > 0
                             ? "--schema needs -o FOLDER/"
                             : "--table may be given only once, except with -o FOLDER/");
    if (is_many)
        return DUMP_TABLES;
    if (flags->split_bytes == 0 && flags->partition_by == NULL)
        return has_table && length > 0 && flags->path[length - 1] == '/' ? DUMP_TABLES : DUMP_FILE;
    if (haul_dump_names_file(flags->path))
        haul_throw_usage("%s needs -o FOLDER/, and --format or --compress in place of a suffix",
                         flags->partition_by != NULL ? "--partition-by" : "--split-size");
    return has_table && is_pattern(request->tables.items[0]) ? DUMP_TABLES : DUMP_PARTS;
}

/* A dump of one table or query. */
typedef struct single_dump
{
    const haul_dump_flags *flags;
    haul_export export;
    haul_dump_encoder encoder;
    haul_dump_target target;
} single_dump;

static void
print_summary(const single_dump *dump, double seconds)
{
    const haul_dump_target *target = &dump->target;
    bool piped = haul_stdout_is_data;
    char files[64] = "";
    haul_json json;

    if (!haul_json_wanted)
    {
        if (target->folder != NULL)
            (void) snprintf(files, sizeof(files), "%" PRIu64 " file%s, ", target->files,
                            haul_plural(target->files));
        haul_notice("dumped %" PRIu64 " row%s to %s in %.2f s (%s%" PRIu64 " bytes)", target->rows,
                    haul_plural(target->rows), piped ? "standard output" : dump->flags->path,
                    seconds, files, target->bytes);
        return;
    }
    json = haul_json_begin(piped ? stderr : stdout);
    haul_json_string(&json, "table", dump->export.relation.label);
    haul_json_string(&json, target->folder != NULL ? "folder" : "file", dump->flags->path);
    if (target->folder != NULL)
        haul_json_integer(&json, "files", (int64_t) target->files);
    haul_json_string(&json, "format", dump->flags->format);
    haul_json_string(&json, "compression", haul_compression_name(target->layout->compression));
    haul_json_integer(&json, "rows", (int64_t) target->rows);
    haul_json_integer(&json, "bytes", (int64_t) target->bytes);
    haul_json_integer(&json, "connections", (int64_t) dump->export.connection_count);
    haul_json_real(&json, "seconds", seconds);
    haul_json_end(&json);
}

/* Takes the columns of --partition-by out of the export's, or throws. */
static void
partition_export(haul_export *export, const haul_strings *names)
{
    for (size_t i = 0; i < names->count; i++)
    {
        if (haul_partition_by(&export->partitioning, &export->table, names->items[i]))
            continue;
        if (haul_column_named(&export->table, names->items[i]) != HAUL_NO_COLUMN)
            haul_throw(HAUL_EXIT_USAGE, "--partition-by must leave a column for the files");
        haul_throw(HAUL_EXIT_USAGE,
                   "--partition-by names no column: \"%s\"\n"
                   "hint: The columns are %s. For an expression, use --query.",
                   names->items[i], haul_column_names(&export->table));
    }
}

/* Writes the rows to a target that is open, and ends the transaction. */
static void
write_rows(single_dump *dump)
{
    haul_export *export = &dump->export;

    haul_export_begin(export);
    partition_export(export, &dump->target.layout->partition_by);
    haul_progress_start(export->query != NULL ? "query" : export->relation.label);
    haul_transfer(export, &dump->encoder, &dump->target);
    haul_progress_stop();
    for (size_t i = 0; i < export->connection_count; i++)
    {
        haul_run(export->connections[i], "COMMIT");
        haul_disconnect(export->connections[i]);
    }
}

static void
dump_to_file(single_dump *dump)
{
    double start = haul_now();
    haul_atomic_file *output = haul_output_open(dump->flags->path);

    haul_stdout_is_data = haul_atomic_file_kind_of(output) == HAUL_OUTPUT_STANDARD;
    dump->target.output = output;
    haul_dump_write_signature(&dump->target);
    write_rows(dump);
    haul_atomic_file_sync(output);
    haul_interrupt_hold();
    haul_atomic_file_publish(output);
    print_summary(dump, haul_now() - start);
}

/* The argument is a single_dump, for haul_try(). */
static void
dump_to_parts(void *argument)
{
    single_dump *dump = argument;
    double start = haul_now();

    haul_dump_folder_open(dump->target.folder, dump->flags->path);
    write_rows(dump);
    haul_interrupt_hold();
    haul_dump_folder_publish(dump->target.folder);
    print_summary(dump, haul_now() - start);
}

/* Runs a dump that opens and publishes the folder, and abandons the folder if the dump fails. */
static void
fill_folder(void (*run)(void *dump), void *dump, haul_dump_folder *folder)
{
    haul_failure failure = {0};

    if (haul_try(run, dump, &failure))
        return;
    haul_dump_folder_abandon(folder);
    haul_exit_with_failure(&failure);
}

haul_exit
haul_dump_command(int argc, char **argv)
{
    source_options source = {.jobs = 1};
    haul_dump_flags flags = {.path = "-"};
    haul_dump_encoder encoder = {0};
    haul_dump_layout layout = {0};
    haul_dump_folder folder = {0};
    single_dump one;
    dump_kind kind;

    parse_arguments(&source, &flags, argc, argv);
    flags.path = haul_public_name(flags.path);
    kind = choose_kind(&source.request, &flags);
    haul_stdout_is_data = strcmp(flags.path, "-") == 0;
    haul_dump_choose_format(&flags, kind != DUMP_FILE, &encoder, &layout);
    if (kind == DUMP_TABLES)
    {
        fill_folder(haul_dump_tables,
                    &(haul_folder_dump){.login = source.login,
                                        .request = source.request,
                                        .jobs = source.jobs,
                                        .path = flags.path,
                                        .format_name = flags.format,
                                        .layout = layout,
                                        .finds_precision = flags.find_precision,
                                        .folder = &folder,
                                        .encoder = encoder},
                    &folder);
        return HAUL_EXIT_OK;
    }

    one = (single_dump){
        .flags = &flags,
        .export = {.login = source.login,
                   .table_name = source.query == NULL ? source.request.tables.items[0] : NULL,
                   .query = source.query,
                   .jobs = source.jobs,
                   .finds_precision = flags.find_precision,
                   .row_security = source.request.row_security},
        .encoder = encoder,
        .target = {.layout = &layout, .folder = kind == DUMP_PARTS ? &folder : NULL}};
    if (kind == DUMP_PARTS)
        fill_folder(dump_to_parts, &one, &folder);
    else
        dump_to_file(&one);
    return HAUL_EXIT_OK;
}
