/*
 * options.c: the options of "pg_haul load", which of them go together, and the list of files.
 */
#include "cli/commands/load/options.h"

#include "cli/common/interrupt.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

/* One more connection watches the others. */
#define MOST_JOBS (HAUL_MAX_CONNECTIONS - 2)

#define FIELD(name) offsetof(haul_request, name)

static const haul_flag table_flags[] = {
    {"table", 't', HAUL_FLAG_TEXT, FIELD(table), "TABLE",
     "the table (default: named after the file)"},
    {"create", 0, HAUL_FLAG_SWITCH, FIELD(create), NULL, "create it, with types that lose nothing"},
    {"truncate", 0, HAUL_FLAG_SWITCH, FIELD(truncate), NULL,
     "empty it first; readers wait for the load"},
    {"replace", 0, HAUL_FLAG_SWITCH, FIELD(replace), NULL,
     "replace its rows; readers see the old ones meanwhile"},
    {"on-conflict", 0, HAUL_FLAG_CHOICE, FIELD(on_conflict), "skip|update",
     "what to do with a row whose key is taken"},
    {"key", 0, HAUL_FLAG_TEXT, FIELD(key), "COLUMNS",
     "the columns that identify a row (default: the primary key)"},
    {"reset-sequences", 0, HAUL_FLAG_SWITCH, FIELD(reset_sequences), NULL,
     "move sequences past the loaded values"},
    {"no-analyze", 0, HAUL_FLAG_SWITCH, FIELD(no_analyze), NULL, "do not run ANALYZE afterwards"},
    {"jobs", 'j', HAUL_FLAG_COUNT, FIELD(jobs), "N", "load over N connections"},
    {"verbose", 0, HAUL_FLAG_SWITCH, FIELD(verbose), NULL,
     "show the steps that the extension took"},
    {0}};

static const haul_flag safety_flags[] = {
    {"rejects", 0, HAUL_FLAG_TEXT, FIELD(rejects), "FILE",
     "save bad rows in FILE, and load the rest"},
    {"max-rejects", 0, HAUL_FLAG_COUNT, FIELD(max_rejects), "N",
     "give up after more than N bad rows"},
    {"min-rows", 0, HAUL_FLAG_COUNT, FIELD(min_rows), "N",
     "change nothing unless N good rows arrive"},
    {"allow-empty", 0, HAUL_FLAG_SWITCH, FIELD(allow_empty), NULL,
     "let --truncate or --replace leave the table empty"},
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
    "  pg_haul load incoming/ -d shop -t events --once\n"
    "  pg_haul load --from postgresql://old/shop --from-table orders -d shop --create\n";

static bool
names_standard_input(const haul_strings *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->items[i], "-") == 0)
            return true;
    return false;
}

static void
check_combination(const haul_request *r, const haul_strings *arguments)
{
    bool from = r->from != NULL;
    bool in_steps = r->commit_every > 0;
    bool merges = r->on_conflict != HAUL_CONFLICT_FAIL;
    const struct
    {
        bool broken;
        const char *message;
    } rules[] = {
        {!from && arguments->count == 0, "name a file to load, or \"-\" for standard input"},
        {from && arguments->count > 0, "--from takes the place of files"},
        {from && (r->from_table == NULL) == (r->from_query == NULL),
         "--from needs either --from-table or --from-query"},
        {!from && (r->from_table != NULL || r->from_query != NULL),
         "--from-table and --from-query need --from"},
        {from && (r->file_options.columns != NULL || r->file_options.type_count > 0),
         "with --from, choose columns and types in --from-query"},
        {from && haul_request_is_recorded(r),
         "--once, --commit-every and --resume work on files, not with --from"},
        {names_standard_input(arguments) && haul_request_is_recorded(r),
         "--once, --commit-every and --resume work on files, not on standard input"},
        {r->create + r->truncate + r->replace > 1,
         "choose one of --create, --truncate and --replace"},
        {r->replace && merges, "choose either --replace or --on-conflict"},
        {r->key != NULL && !merges && !r->replace, "--key needs --on-conflict or --replace"},
        {r->create && merges && r->key == NULL, "--create with --on-conflict needs --key"},
        {r->file_options.type_count > 0 && !r->create, "--type needs --create"},
        {r->max_rejects >= 0 && r->rejects == NULL, "--max-rejects needs --rejects"},
        {r->rejects != NULL && strcmp(r->rejects, "-") == 0, "--rejects needs a file's name"},
        {r->replace && (in_steps || r->resume),
         "--replace is one transaction, so it cannot go with --commit-every or --resume"},
        {r->min_rows > 0 && (in_steps || r->resume),
         "--min-rows cannot undo what --commit-every has committed"},
        {r->truncate && r->once && (in_steps || r->resume),
         "--truncate with --once cannot go with --commit-every or --resume"},
        {r->jobs < 1 || r->jobs > MOST_JOBS, "--jobs takes a number from 1 to 64"},
    };

    _Static_assert(MOST_JOBS == 64, "the message above names the limit");
    for (size_t i = 0; i < haul_lengthof(rules); i++)
        if (rules[i].broken)
            haul_die_usage("%s", rules[i].message);
}

static bool
is_same_file(const char *path, const char *other)
{
    struct stat a;
    struct stat b;

    return other != NULL && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static void
add_file(haul_request *request, const char *path)
{
    if (is_same_file(path, request->rejects))
        haul_die_usage("\"%s\" cannot be both an input and the file for --rejects", path);
    haul_strings_add(&request->files, path);
}

static bool
is_named(const char *path, const haul_strings *arguments)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (is_same_file(path, arguments->items[i]))
            return true;
    return false;
}

/* Adds one entry of a folder, or says why not.  Returns whether the path is kept. */
static bool
add_entry(haul_request *request, const char *path, const char *name, const haul_strings *arguments)
{
    struct stat status;

    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return false;

    /* Uploads under way are meant to have hidden names, so these are no cause for a warning. */
    if (name[0] == '.')
        haul_notice("passing over \"%s\", which is hidden", path);
    else if (stat(path, &status) != 0)
        haul_die_errno("could not open \"%s\"", path);
    else if (S_ISREG(status.st_mode))
    {
        add_file(request, path);
        return true;
    }
    else if (!is_named(path, arguments))
        haul_warning("passing over \"%s\", which is %s\nhint: Name it to load it too.", path,
                     S_ISDIR(status.st_mode) ? "a folder within a folder" : "not a plain file");
    return false;
}

/* Adds the plain files in a folder, in order of name. */
static void
add_folder(haul_request *request, const char *folder, const haul_strings *arguments)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";

    if (count < 0)
        haul_die_errno("could not list \"%s\"", folder);
    for (int i = 0; i < count; i++)
    {
        char *path = haul_string("%s%s%s", folder, slash, entries[i]->d_name);

        if (!add_entry(request, path, entries[i]->d_name, arguments))
            free(path);
        free(entries[i]);
    }
    free(entries);
}

/* psql takes a connection string in this place, and it may hold a password. */
static _Noreturn void
die_unopened(const char *path)
{
    if (strstr(path, "://") != NULL || strstr(path, "password=") != NULL)
        haul_die_usage("an argument is an address, not a file; name the database with -d, and "
                       "save a download as a file before loading it");
    haul_die_errno("could not open \"%s\"", path);
}

static void
list_files(haul_request *request, const haul_strings *arguments)
{
    for (size_t i = 0; i < arguments->count; i++)
    {
        const char *path = arguments->items[i];
        struct stat status = {0};

        if (strcmp(path, "-") != 0 && stat(path, &status) != 0)
            die_unopened(path);
        if (S_ISDIR(status.st_mode))
            add_folder(request, path, arguments);
        else
            add_file(request, path);
    }
}

static const char *
default_table(const haul_request *request, const haul_strings *arguments)
{
    char name[64];

    if (request->from_table != NULL)
        return request->from_table;
    if (arguments->count != 1 || request->files.count != 1 ||
        request->files.items[0] != arguments->items[0] ||
        !haul_table_name_for(arguments->items[0], name))
        haul_die_usage("name the table with --table");
    return haul_quote_name(name);
}

void
haul_request_parse(haul_request *request, int argc, char **argv)
{
    const haul_flag_group groups[] = {{"The table", table_flags, request},
                                      {"Safeguards", safety_flags, request},
                                      {NULL, warning_flag, &haul_warnings_are_fatal},
                                      {"The files (what is not given is detected)",
                                       .file_flags = haul_file_option_table,
                                       .file_options = &request->file_options},
                                      {"Another database in place of files", from_flags, request},
                                      {"Connection", haul_login_flags, &request->login},
                                      {0}};
    const haul_usage usage = {"load FILE... [OPTION]...",
                              "Loads files into a table: all of their rows, or none.\n"
                              "A FILE may be a folder, or \"-\" for standard input.",
                              groups, examples};
    haul_strings arguments;

    *request = (haul_request){.jobs = 1, .max_rejects = -1};
    arguments = haul_parse_flags(&usage, argc, argv);
    check_combination(request, &arguments);
    list_files(request, &arguments);
    if (request->table == NULL)
        request->table = default_table(request, &arguments);
}
