/*
 * options.c: the options of "pg_haul load", which of them go together, and the list of files.
 */
#include "cli/commands/load/options.h"

#include "cli/common/arena.h"
#include "cli/common/interrupt.h"
#include "cli/input/file_name.h"
#include "cli/net/url.h"

/* The other two connections are the monitor's and that of --from. */
#define MOST_JOBS (HAUL_MAX_CONNECTIONS - 2)

#define FIELD(name) offsetof(haul_load_options, name)

static const haul_flag table_flags[] = {
    {"table", 't', HAUL_FLAG_TEXT, FIELD(table), "TABLE",
     "the table (default: named after the file)"},
    {"tables", 0, HAUL_FLAG_SWITCH, FIELD(tables), NULL,
     "load each entry of a folder into the table of its name"},
    {"schema", 0, HAUL_FLAG_TEXT, FIELD(schema), "NAME",
     "the schema of those tables (default: the search path)"},
    {"create", 0, HAUL_FLAG_SWITCH, FIELD(create), NULL, "create it, with types that lose nothing"},
    {"create-if-missing", 0, HAUL_FLAG_SWITCH, FIELD(create_if_missing), NULL,
     "create it unless it exists"},
    {"truncate", 0, HAUL_FLAG_SWITCH, FIELD(truncate), NULL,
     "empty it first; readers wait for the load"},
    {"replace", 0, HAUL_FLAG_SWITCH, FIELD(replace), NULL,
     "replace its rows; readers see the old ones meanwhile"},
    {"on-conflict", 0, HAUL_FLAG_CHOICE, FIELD(on_conflict), "skip|update",
     "what to do with a row whose key is taken"},
    {"key", 0, HAUL_FLAG_TEXT, FIELD(key), "COLUMNS",
     "the columns that identify a row (default: the primary key)"},
    {"delete-missing", 0, HAUL_FLAG_SWITCH, FIELD(delete_missing), NULL,
     "also delete the rows whose key the input lacks"},
    {"where", 0, HAUL_FLAG_TEXT, FIELD(where), "SQL",
     "delete only rows for which this condition holds"},
    {"reset-sequences", 0, HAUL_FLAG_SWITCH, FIELD(reset_sequences), NULL,
     "move sequences past the loaded values"},
    {"rebuild-indexes", 0, HAUL_FLAG_SWITCH, FIELD(rebuild_indexes), NULL,
     "drop an empty table's indexes and keys, and make them again"},
    {"no-analyze", 0, HAUL_FLAG_SWITCH, FIELD(no_analyze), NULL, "do not run ANALYZE afterwards"},
    {"jobs", 'j', HAUL_FLAG_COUNT, FIELD(jobs), "N", "load over N connections"},
    {"spread", 0, HAUL_FLAG_SWITCH, FIELD(spread), NULL,
     "open those on all the nodes of a Citus cluster"},
    {"verbose", 0, HAUL_FLAG_SWITCH, FIELD(verbose), NULL,
     "show the steps that the extension took"},
    {0}};

static const haul_flag safety_flags[] = {
    {"rejects", 0, HAUL_FLAG_TEXT, FIELD(rejects), "FILE",
     "save bad rows in FILE (--tables: a folder), and load the rest"},
    {"max-rejects", 0, HAUL_FLAG_COUNT, FIELD(max_rejects), "N",
     "give up after more than N bad rows"},
    {"min-rows", 0, HAUL_FLAG_COUNT, FIELD(min_rows), "N",
     "change nothing unless N good rows arrive"},
    {"min-files", 0, HAUL_FLAG_COUNT, FIELD(min_files), "N", "fail unless N new files arrive"},
    {"max-deletes", 0, HAUL_FLAG_COUNT, FIELD(max_deletes), "N",
     "change nothing if more than N rows are missing"},
    {"allow-empty", 0, HAUL_FLAG_SWITCH, FIELD(allow_empty), NULL,
     "let the load remove every row and bring none"},
    {"lock-timeout", 0, HAUL_FLAG_TEXT, FIELD(lock_timeout), "TIME",
     "wait no longer for a lock: 500ms, 10s, 2min"},
    {"dry-run", 0, HAUL_FLAG_SWITCH, FIELD(dry_run), NULL, "check every row, and change nothing"},
    {"once", 0, HAUL_FLAG_SWITCH, FIELD(once), NULL, "pass over files that were loaded before"},
    {"commit-every", 0, HAUL_FLAG_COUNT, FIELD(commit_every), "ROWS",
     "commit, and record the position, that often"},
    {"resume", 0, HAUL_FLAG_SWITCH, FIELD(resume), NULL, "go on from the recorded position"},
    {0}};

static const haul_flag warning_flag[] = {
    {"fail-on-warning", 0, HAUL_FLAG_SWITCH, 0, NULL, "change nothing if there is a warning"}, {0}};

static const haul_flag from_flags[] = {
    {"from", 0, HAUL_FLAG_TEXT, FIELD(from), "CONNINFO", "the database to copy from"},
    {"from-table", 0, HAUL_FLAG_TEXT, FIELD(from_table), "TABLE", "the table there"},
    {"from-query", 0, HAUL_FLAG_TEXT, FIELD(from_query), "SQL", "or a query to run there"},
    {0}};

static const char examples[] =
    "  pg_haul load orders.csv -d shop --create\n"
    "  pg_haul load orders.csv.gz -d shop --rejects bad.csv --max-rejects 100\n"
    "  pg_haul load prices.csv -d shop --replace --min-rows 1000 --lock-timeout 10s\n"
    "  pg_haul load customers.csv -d shop --on-conflict update\n"
    "  pg_haul load stock.csv -d shop --on-conflict update --delete-missing --max-deletes 500\n"
    "  pg_haul load incoming/ -d shop -t events --once\n"
    "  pg_haul load 's3://lake/events/**/*.parquet' -d shop -t events --once\n"
    "  pg_haul load export/ -d shop --tables --truncate\n"
    "  pg_haul load --from postgresql://old/shop --from-table orders -d shop --create\n";

static bool
reads_standard_input(const haul_strings *arguments)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (strcmp(arguments->items[i], "-") == 0)
            return true;
    return false;
}

/* Throws if --tables comes with an option that is about one table, or commits more than once. */
static void
check_tables_combination(const haul_load_options *o, const haul_strings *arguments)
{
    const struct
    {
        bool given;
        const char *options, *reason;
    } refusals[] = {
        {o->table != NULL, "--table", "the files' names choose the tables"},
        {o->from != NULL, "--from", "\"pg_haul clone\" copies many tables"},
        {o->key != NULL, "--key", "rows are matched on each table's primary key"},
        {o->on_conflict != HAUL_CONFLICT_FAIL && (o->create || o->create_if_missing),
         "both --on-conflict and --create or --create-if-missing", "a new table has no key"},
        {o->file_options.columns != NULL || o->file_options.type_count > 0, "--columns or --type",
         "they name one table's columns"},
        {o->replace || o->delete_missing, "--replace or --delete-missing",
         "use --truncate, which empties all the tables together"},
        {haul_load_is_recorded(o), "--once, --commit-every or --resume",
         "the load is one transaction, and keeps no history"},
    };

    for (size_t i = 0; i < haul_lengthof(refusals); i++)
        if (refusals[i].given)
            haul_throw_usage("--tables cannot go with %s: %s", refusals[i].options,
                             refusals[i].reason);
    if (arguments->count != 1)
        haul_throw_usage("--tables takes one folder");
}

/* Throws for the first rule that the options and the other arguments break. */
static void
check_combination(const haul_load_options *o, const haul_strings *arguments)
{
    bool from = o->from != NULL;
    bool in_steps = o->commit_every > 0;
    bool merges = o->on_conflict != HAUL_CONFLICT_FAIL;
    bool may_create = o->create || o->create_if_missing;
    const struct
    {
        bool broken;
        const char *message;
    } rules[] = {
        {!from && arguments->count == 0, "name a file to load, or \"-\" for standard input"},
        {o->schema != NULL && !o->tables, "--schema needs --tables; or use --table SCHEMA.TABLE"},
        {from && arguments->count > 0, "--from takes the place of files"},
        {from && (o->from_table == NULL) == (o->from_query == NULL),
         "--from needs either --from-table or --from-query"},
        {!from && (o->from_table != NULL || o->from_query != NULL),
         "--from-table and --from-query need --from"},
        {from && (o->file_options.columns != NULL || o->file_options.type_count > 0),
         "with --from, choose columns and types in --from-query"},
        {from && haul_load_is_recorded(o),
         "--once, --commit-every and --resume work on files, not with --from"},
        {reads_standard_input(arguments) && haul_load_is_recorded(o),
         "--once, --commit-every and --resume work on files, not on standard input"},
        {o->create + o->truncate + o->replace > 1,
         "choose one of --create, --truncate and --replace"},
        {o->create && o->create_if_missing, "choose either --create or --create-if-missing"},
        {o->replace && merges, "choose either --replace or --on-conflict"},
        {o->key != NULL && !merges && !o->replace, "--key needs --on-conflict or --replace"},
        {o->create && merges && o->key == NULL, "--create with --on-conflict needs --key"},
        {o->create_if_missing && merges && o->key == NULL,
         "--create-if-missing with --on-conflict needs --key"},
        {o->file_options.type_count > 0 && !may_create, "--type needs --create"},
        {o->delete_missing && o->on_conflict != HAUL_CONFLICT_UPDATE,
         "--delete-missing needs --on-conflict update"},
        {o->delete_missing && o->truncate, "choose either --truncate or --delete-missing"},
        {o->delete_missing && (in_steps || o->resume),
         "--delete-missing is one transaction, so it cannot go with --commit-every or --resume"},
        {!o->delete_missing && (o->where != NULL || o->max_deletes >= 0),
         "--where and --max-deletes need --delete-missing"},
        {from && o->min_files > 0, "--min-files counts files, so it cannot go with --from"},
        {o->max_rejects >= 0 && o->rejects == NULL, "--max-rejects needs --rejects"},
        {o->rejects != NULL && strcmp(o->rejects, "-") == 0, "--rejects needs a file's name"},
        {o->replace && (in_steps || o->resume),
         "--replace is one transaction, so it cannot go with --commit-every or --resume"},
        {o->rebuild_indexes && (in_steps || o->resume),
         "--rebuild-indexes is one transaction, so it cannot go with --commit-every or --resume"},
        {o->rebuild_indexes && (o->replace || o->delete_missing),
         "--rebuild-indexes needs an empty table: use --truncate, not --replace or "
         "--delete-missing"},
        {o->min_rows > 0 && (in_steps || o->resume),
         "--min-rows cannot undo what --commit-every has committed"},
        {o->truncate && o->once && (in_steps || o->resume),
         "--truncate with --once cannot go with --commit-every or --resume"},
        {o->jobs < 1 || o->jobs > MOST_JOBS, "--jobs takes a number from 1 to 64"},
        {o->spread && o->jobs == 1, "--spread needs --jobs"},
    };

    _Static_assert(MOST_JOBS == 64, "the message above names the limit");
    for (size_t i = 0; i < haul_lengthof(rules); i++)
        if (rules[i].broken)
            haul_throw_usage("%s", rules[i].message);
}

/* Sets the files and places.  Returns whether the lone argument is a file, or an archive of one. */
static bool
find_files(haul_load_options *options, const haul_strings *arguments)
{
    haul_file_search search = {.recursive = options->file_options.recursive,
                               .may_match_nothing = options->once,
                               .rejects = options->rejects,
                               .arguments = arguments,
                               .arena = &options->paths};
    bool is_one_file = arguments->count == 1;

    for (size_t i = 0; i < arguments->count; i++)
        is_one_file &= haul_search_files(&search, arguments->items[i]);
    haul_search_drop_repeats(&search);
    options->files = search.paths;
    options->places = search.places;
    return is_one_file && search.paths.count == 1;
}

/* The table for a load without --table: that of --from-table, or one named after a lone file. */
static const char *
default_table(const haul_load_options *options, const haul_strings *arguments, bool is_one_file)
{
    char name[HAUL_NAME_BYTES + 1];
    bool is_one_folder = arguments->count == 1 && !is_one_file;

    if (options->from_table != NULL)
        return options->from_table;
    if (!is_one_file || !haul_table_name_for(arguments->items[0], name))
        haul_throw_usage("name the table with --table%s",
                         is_one_folder ? ", or pass --tables if each file is a table" : "");
    return haul_double_quoted(name);
}

void
haul_load_options_parse(haul_load_options *options, haul_login *login, int argc, char **argv)
{
    const haul_flag_group groups[] = {{"The table", table_flags, options},
                                      {"Safeguards", safety_flags, options},
                                      {NULL, warning_flag, &haul_warnings_are_fatal},
                                      HAUL_FILE_FLAG_GROUPS(&options->file_options),
                                      {"Another database in place of files", from_flags, options},
                                      {"Connection", haul_login_flags, login},
                                      {0}};
    const haul_usage usage = {"load FILE... [OPTION]...",
                              "Loads files into a table: all of their rows, or none.\n"
                              "A FILE may be a folder, an archive, a quoted glob, a URL, or \"-\" "
                              "for standard input.\n"
                              "With --tables, loads a folder of many tables in the same way.",
                              groups, examples};
    haul_strings arguments;
    bool is_one_file;

    *options = (haul_load_options){.jobs = 1, .max_rejects = -1, .max_deletes = -1};
    arguments = haul_parse_flags(&usage, argc, argv);
    for (size_t i = 0; i < arguments.count; i++)
        arguments.items[i] = haul_public_name(arguments.items[i]);
    if (options->tables)
        check_tables_combination(options, &arguments);
    check_combination(options, &arguments);
    if (options->tables)
    {
        options->folder = arguments.items[0];
        return;
    }
    is_one_file = find_files(options, &arguments);
    if (options->table == NULL)
        options->table = default_table(options, &arguments, is_one_file);
}
