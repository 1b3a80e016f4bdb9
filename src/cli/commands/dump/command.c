/*
 * command.c: "pg_haul dump": its options, its choice of format, and its summary.
 */
#include "cli/commands/commands.h"
#include "cli/commands/dump/dump.h"
#include "cli/common/json.h"
#include "cli/common/plugins.h"
#include "cli/common/progress.h"
#include "cli/detect/sniff.h"
#include "cli/common/suffixes.h"
#include "core/format/builtin.h"
#include "core/format/registry.h"
#include "core/scan/kernel.h"

#include <inttypes.h>
#include <stdlib.h>

#define MOST_JOBS 64

typedef struct file_flags
{
    const char *path;
    const char *format;
    const char *compress;
    const char *delimiter;
    const char *null;
    bool header, no_header;
    haul_strings options;
} file_flags;

#define DUMP(name) offsetof(haul_dump, name)
static const haul_flag source_flags[] = {
    {"table", 't', HAUL_FLAG_TEXT, DUMP(table_name), "TABLE", "the table or view to dump"},
    {"query", 0, HAUL_FLAG_TEXT, DUMP(query), "SQL", "dump a query's rows instead"},
    {"jobs", 'j', HAUL_FLAG_COUNT, DUMP(jobs), "N",
     "read a table over N connections, in any order"},
    {"enable-row-security", 0, HAUL_FLAG_SWITCH, DUMP(row_security), NULL,
     "dump only the rows that policies show, rather than fail"},
    {0}};

static const haul_flag guard_flags[] = {{"escape-formulas", 0, HAUL_FLAG_SWITCH,
                                         DUMP(escape_formulas), NULL,
                                         "put ' before text that a spreadsheet would run"},
                                        {0}};

#define FLAG(name) offsetof(file_flags, name)
static const haul_flag output_flags[] = {
    {"output", 'o', HAUL_FLAG_TEXT, FLAG(path), "FILE",
     "where to write (default: standard output)"},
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
    {0}};

/* Refuses a name that promises what cannot be written, and warns where options overrule one. */
static void
check_name(const haul_dump *dump, const file_flags *flags)
{
    size_t stem;
    haul_compression packed = haul_compression_of_path(flags->path, &stem);
    const haul_foreign_suffix *foreign = haul_find_foreign_suffix(flags->path, stem);
    const char *named = dump->format_of_name;

    if (foreign != NULL && !(foreign->is_loose && flags->format != NULL))
        haul_die(HAUL_EXIT_USAGE,
                 "the name \"%s\" promises %s, which pg_haul does not write\nhint: %s", flags->path,
                 foreign->what, foreign->hint);

    /* Any text may be called .txt. */
    if (flags->format != NULL && named != NULL && strcmp(flags->format, named) != 0 &&
        !(strcmp(named, "text") == 0 && dump->format == &haul_csv_format))
        haul_warning("%s is written in format %s, though its name says %s", flags->path,
                     flags->format, named);
    if (dump->compression != packed && (named != NULL || packed != HAUL_COMPRESSION_NONE))
        haul_warning("%s is written with compression %s, though its name says %s", flags->path,
                     haul_compression_name(dump->compression), haul_compression_name(packed));
}

static void
choose_format(haul_dump *dump, file_flags *flags)
{
    const char *name = flags->format;
    haul_error error = {0};
    size_t stem;

    dump->compression = haul_compression_of_path(flags->path, &stem);
    if (flags->compress != NULL && !haul_compression_named(flags->compress, &dump->compression))
        haul_die_usage("--compress takes one of " HAUL_COMPRESSION_NAMES);
    dump->format_of_name = haul_format_of_name(flags->path);
    if (name == NULL)
        name = dump->format_of_name != NULL ? dump->format_of_name : "csv";

    dump->format = strcmp(name, "tsv") == 0 ? &haul_csv_format
                                            : haul_format_load(haul_plugin_folder(), name, &error);
    if (dump->format == NULL)
        haul_die_of(&error, "--format");
    if (dump->format->writer == NULL)
        haul_die_usage("format %s can only be read", name);
    check_name(dump, flags);
    dump->format_was_given = flags->format != NULL;
    flags->format = name;
    if (dump->escape_formulas && dump->format != &haul_csv_format &&
        dump->format != &haul_text_format)
        haul_die_usage("--escape-formulas applies to csv, tsv and text");
}

static void
add_option(haul_dump *dump, haul_option *options, const char *name, const char *value)
{
    if (!haul_names_include(dump->format->write_options, name))
        haul_die_usage("format %s has no option \"%s\"", dump->format->name, name);
    options[dump->setup.option_count++] = (haul_option){name, value};
}

/* Recoded rows never pass the server's own checks of these. */
static void
check_markers(const haul_dump *dump, char delimiter, const char *null)
{
    bool csv = dump->format == &haul_csv_format;

    if (delimiter == '\0')
        delimiter = csv ? ',' : '\t';
    if (strchr(csv ? "\"" : "\\.abcdefghijklmnopqrstuvwxyz0123456789", delimiter) != NULL)
        haul_die_usage("\"%c\" cannot be the delimiter of format %s", delimiter,
                       dump->format->name);
    if (null != NULL && (strchr(null, delimiter) || strpbrk(null, csv ? "\r\n\"" : "\r\n")))
        haul_die_usage("--null cannot hold the delimiter, a quote or a line end");
}

static void
choose_options(haul_dump *dump, const file_flags *flags)
{
    haul_option *options = haul_alloc(flags->options.count + 3, sizeof(*options));
    char delimiter = strcmp(flags->format, "tsv") == 0 ? '\t' : '\0';
    const char *valid =
        flags->delimiter ? haul_parse_character(flags->delimiter, &delimiter) : NULL;

    dump->setup = (haul_setup){.host = &haul_kernel_find("auto")->host, .options = options};
    if (valid != NULL)
        haul_die_usage("--delimiter takes %s", valid);
    if (delimiter != '\0')
        add_option(dump, options, "delimiter", haul_string("%c", delimiter));
    if (flags->null != NULL)
        add_option(dump, options, "null", flags->null);
    if (!flags->no_header && (flags->header || dump->format == &haul_csv_format))
        add_option(dump, options, "header", "true");

    if (haul_format_builtin(dump->format->name) != NULL)
    {
        check_markers(dump, delimiter, flags->null);
        if (flags->options.count > 0)
            haul_die_usage("--format-option applies to plug-in formats");
    }
    for (size_t i = 0; i < flags->options.count; i++)
    {
        haul_option option = haul_parse_format_option(flags->options.items[i]);

        add_option(dump, options, option.name, option.value);
    }
}

static void
parse_arguments(haul_dump *dump, file_flags *flags, int argc, char **argv)
{
    const haul_flag_group groups[] = {{"What to dump", source_flags, dump},
                                      {"Output", output_flags, flags},
                                      {NULL, guard_flags, dump},
                                      {"Connection", haul_login_flags, &dump->login},
                                      {0}};
    const haul_usage usage = {
        "dump (-t TABLE | --query SQL) [-o FILE] [OPTION]...",
        "Writes a table or a query to a file, from one snapshot. The file appears only\n"
        "when it is complete.",
        groups,
        "  pg_haul dump -d shop -t orders -o orders.csv\n"
        "  pg_haul dump -d shop -t orders -o orders.jsonl.zst -j 4\n"
        "  pg_haul dump -d shop --query 'SELECT * FROM orders WHERE paid' | head\n"};

    if (haul_parse_flags(&usage, argc, argv).count > 0)
        haul_die_usage("name the table with -t, and the file with -o");
    if ((dump->table_name == NULL) == (dump->query == NULL))
        haul_die_usage("give either -t or --query");
    if (dump->jobs < 1 || dump->jobs > MOST_JOBS)
        haul_die_usage("--jobs takes a number from 1 to %d", MOST_JOBS);
    if (dump->query != NULL)
        dump->query = haul_bare_query(dump->query);
}

static void
summarise(const haul_dump *dump, const file_flags *flags, double seconds)
{
    bool piped = haul_output_is_data;
    haul_json json;

    if (!haul_json_wanted)
    {
        haul_notice("dumped %" PRIu64 " row%s to %s in %.2f s (%" PRIu64 " bytes)", dump->rows,
                    haul_plural(dump->rows), piped ? "standard output" : flags->path, seconds,
                    dump->bytes);
        return;
    }
    json = haul_json_begin(piped ? stderr : stdout);
    haul_json_string(&json, "table", dump->relation.label);
    haul_json_string(&json, "file", flags->path);
    haul_json_string(&json, "format", flags->format);
    haul_json_string(&json, "compression", haul_compression_name(dump->compression));
    haul_json_integer(&json, "rows", (int64_t) dump->rows);
    haul_json_integer(&json, "bytes", (int64_t) dump->bytes);
    haul_json_integer(&json, "connections", (int64_t) dump->connection_count);
    haul_json_real(&json, "seconds", seconds);
    haul_json_end(&json);
}

haul_exit
haul_dump_command(int argc, char **argv)
{
    static haul_dump dump = {.jobs = 1};
    file_flags flags = {.path = "-"};
    double start = haul_now();
    haul_output *output;

    parse_arguments(&dump, &flags, argc, argv);
    haul_output_is_data = strcmp(flags.path, "-") == 0;
    choose_format(&dump, &flags);
    choose_options(&dump, &flags);
    output = haul_output_open(flags.path);
    haul_output_is_data = haul_output_kind_of(output) == HAUL_OUTPUT_STANDARD;
    haul_transfer_begin(&dump, output);

    haul_export_begin(&dump);
    haul_recode_open(&dump);
    haul_export_start(&dump);
    haul_progress_start(dump.query != NULL ? "query" : dump.relation.label);
    haul_transfer(&dump, output);
    haul_progress_stop();
    haul_recode_warn(&dump);
    dump.format->writer->close(dump.writer);
    for (size_t i = 0; i < dump.connection_count; i++)
    {
        haul_run(dump.connections[i], "COMMIT");
        haul_disconnect(dump.connections[i]);
    }

    haul_output_sync(output);
    haul_interrupt_hold();
    haul_output_publish(output);
    summarise(&dump, &flags, haul_now() - start);
    return HAUL_EXIT_OK;
}
