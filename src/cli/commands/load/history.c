/*
 * history.c: the table pg_haul_loads, in the schema of the table being loaded.  docs/nightly.md
 * describes it.  A record is only ever written in the transaction that holds its rows, and is
 * deleted in the one that takes them away.
 *
 * Loads into one table take turns by an advisory lock.  That also makes a new run wait for the
 * last commit of one that was killed.  A pooler allows no lock that outlasts a transaction, so a
 * load that commits in steps checks at each step that no other has moved its files on.
 */
#include "cli/commands/load/history.h"

#include "cli/rejects/rejects.h"

#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LEDGER_VERSION "1"
#define LEDGER_NAME "pg_haul_loads"

/* The first half of our advisory lock keys: "haul" in ASCII. */
#define LOCK_CLASS "1751217516"

#define READ_BYTES ((size_t) 256 << 10)

typedef struct entry
{
    const char *path;
    const char *name;
    struct stat status; /* from before it was hashed */
    char sha256[2 * EVP_MAX_MD_SIZE + 1];
    uint64_t line;
    bool complete;
    bool recorded; /* by an earlier run that this one follows */
    bool touched;  /* recorded since the last commit */
} entry;

struct haul_ledger
{
    haul_load *load;
    PGconn *connection;
    char *sql_name;
    char *ours; /* FROM and WHERE for the records of this load's files */
    entry *entries;
    entry **sorted; /* by name */
    size_t count;
    bool resumes;
    char *seal;
};

static void
lock(PGconn *connection, const char *name)
{
    PQclear(haul_query(connection,
                       "SELECT pg_catalog.pg_advisory_xact_lock(" LOCK_CLASS
                       ", pg_catalog.hashtext($1))",
                       1, name));
}

void
haul_ledger_await_creation(PGconn *connection, const char *table)
{
    char *name = haul_new_relation_name(table);

    lock(connection, name);
    free(name);
}

void
haul_ledger_lock(PGconn *connection, const haul_relation *relation)
{
    lock(connection, relation->sql_name);
}

/* Asks the catalog itself, whose caches do not learn of a commit from an advisory lock. */
static bool
ledger_exists(PGconn *connection, const haul_destination *destination)
{
    return haul_run(
               connection,
               "SELECT FROM pg_catalog.pg_class l JOIN pg_catalog.pg_class t USING (relnamespace)"
               " WHERE l.relname = '" LEDGER_NAME "' AND t.oid = %s",
               destination->relation.oid) > 0;
}

bool
haul_ledger_knows(PGconn *connection, const haul_destination *destination)
{
    char *table = haul_quote_literal(destination->name);
    bool knows =
        ledger_exists(connection, destination) &&
        haul_run(connection, "SELECT FROM %s." LEDGER_NAME " WHERE table_name = %s LIMIT 1",
                 destination->schema, table) > 0;

    free(table);
    return knows;
}

/* A partition that was loaded by its own name has its records in its own schema. */
static const char ledgers_sql[] =
    "SELECT l.oid::pg_catalog.regclass, pg_catalog.array_agg(t.relname),"
    "   pg_catalog.has_schema_privilege(relnamespace, 'USAGE') AND"
    "   pg_catalog.has_table_privilege(l.oid, 'SELECT') AND"
    "   pg_catalog.has_table_privilege(l.oid, 'DELETE')"
    "  FROM pg_catalog.pg_class l JOIN pg_catalog.pg_class t USING (relnamespace)"
    " WHERE l.relname = '" LEDGER_NAME "' AND t.oid IN (SELECT $1::pg_catalog.oid UNION"
    "   SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid))"
    " GROUP BY l.oid, relnamespace";

void
haul_ledger_forget(const haul_load *load)
{
    const haul_relation *relation = &load->destination.relation;
    PGresult *ledgers = haul_query(load->connection, ledgers_sql, 1, relation->oid);

    for (int row = 0; row < PQntuples(ledgers); row++)
    {
        const char *name = PQgetvalue(ledgers, row, 0);
        char *tables = haul_quote_literal(PQgetvalue(ledgers, row, 1));

        if (haul_truth_at(ledgers, row, 2))
            haul_run(load->connection, "DELETE FROM %s WHERE table_name = ANY (%s)", name, tables);
        else
            haul_warning("%s may still list files whose rows are gone from %s\n"
                         "hint: Clearing it takes the SELECT and DELETE privileges.",
                         name, relation->label);
        free(tables);
    }
    PQclear(ledgers);
}

static void
create_if_missing(const haul_ledger *ledger)
{
    const haul_destination *destination = &ledger->load->destination;

    if (ledger_exists(ledger->connection, destination))
        return;
    lock(ledger->connection, ledger->sql_name);
    if (!ledger_exists(ledger->connection, destination))
        haul_run(ledger->connection,
                 "CREATE TABLE %s (table_name pg_catalog.text, file_name pg_catalog.text,"
                 " version integer NOT NULL, sha256 pg_catalog.text NOT NULL, line bigint NOT NULL,"
                 " complete boolean NOT NULL, rejects pg_catalog.text,"
                 " recorded_at timestamp with time zone NOT NULL,"
                 " PRIMARY KEY (table_name, file_name));"
                 " COMMENT ON TABLE %s IS 'the files that pg_haul has loaded into this schema'",
                 ledger->sql_name, ledger->sql_name);
}

static void
hash(entry *file)
{
    int descriptor = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char *block = haul_alloc(READ_BYTES, 1);
    EVP_MD_CTX *context = haul_need(EVP_MD_CTX_new());
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned int length = 0;
    bool sound = EVP_DigestInit_ex(context, EVP_sha256(), NULL) == 1;
    ssize_t count;

    if (descriptor < 0 || fstat(descriptor, &file->status) != 0)
        haul_die_errno("could not open \"%s\"", file->path);
    if (!S_ISREG(file->status.st_mode))
        haul_die_usage("--once, --commit-every and --resume need plain files, unlike \"%s\"",
                       file->path);
    while ((count = read(descriptor, block, READ_BYTES)) > 0)
        sound = sound && EVP_DigestUpdate(context, block, (size_t) count) == 1;
    if (count < 0)
        haul_die_errno("could not read \"%s\"", file->path);
    if (!sound || EVP_DigestFinal_ex(context, digest, &length) != 1)
        haul_die(HAUL_EXIT_FAILED, "could not compute a SHA-256 hash");
    for (size_t i = 0; i < length; i++)
        (void) snprintf(file->sha256 + 2 * i, 3, "%02x", digest[i]);
    EVP_MD_CTX_free(context);
    free(block);
    close(descriptor);
}

static int
compare_names(const void *a, const void *b)
{
    return strcmp((*(entry *const *) a)->name, (*(entry *const *) b)->name);
}

/* A file is known by its name without the folder, so that moving it does not load it again. */
haul_ledger *
haul_ledger_create(haul_load *load)
{
    const haul_strings *files = &load->request.files;
    haul_ledger *ledger = haul_alloc(1, sizeof(*ledger));
    entry **sorted = haul_alloc(files->count, sizeof(entry *));

    ledger->load = load;
    ledger->connection = load->connection;
    ledger->sorted = sorted;
    ledger->count = files->count;
    ledger->entries = haul_alloc(files->count, sizeof(entry));
    for (size_t i = 0; i < files->count; i++)
    {
        entry *file = sorted[i] = &ledger->entries[i];
        const char *slash = strrchr(files->items[i], '/');

        file->path = files->items[i];
        file->name = slash != NULL ? slash + 1 : file->path;
        hash(file);
    }

    qsort(sorted, files->count, sizeof(entry *), compare_names);
    for (size_t i = 1; i < files->count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            haul_die_usage("\"%s\" and \"%s\" would be recorded under the same name",
                           sorted[i - 1]->path, sorted[i]->path);
    return ledger;
}

enum
{
    FILE_NAME,
    VERSION,
    SHA256,
    LINE,
    COMPLETE,
    REJECTS
};

static void
take_record(haul_ledger *ledger, entry *file, const PGresult *records, int row)
{
    const haul_request *request = &ledger->load->request;
    bool complete = haul_truth_at(records, row, COMPLETE);

    if (strcmp(PQgetvalue(records, row, VERSION), LEDGER_VERSION) != 0)
        haul_die(
            HAUL_EXIT_REFUSED,
            "the record of %s in %s has format version %s, and this pg_haul knows " LEDGER_VERSION,
            file->name, ledger->sql_name, PQgetvalue(records, row, VERSION));
    if (!request->once && !request->resume)
    {
        if (!complete && !request->truncate)
            haul_die(HAUL_EXIT_REFUSED,
                     "%s is already loaded up to line %s\nhint: Pass --resume to load the rest.",
                     file->path, PQgetvalue(records, row, LINE));
        return;
    }
    if (strcmp(PQgetvalue(records, row, SHA256), file->sha256) != 0)
        haul_die(HAUL_EXIT_REFUSED,
                 "%s has changed since it was %s\n"
                 "hint: To load it from its start, rename it or delete its row from %s.",
                 file->path, complete ? "loaded" : "partly loaded", ledger->sql_name);
    file->recorded = true;
    file->complete = complete;
    file->line = strtoull(PQgetvalue(records, row, LINE), NULL, 10);
    ledger->resumes |= request->resume || !complete;
}

/*
 * Dies unless emptying the table and passing over recorded files leave it with just this delivery.
 * --truncate is left out only to go on with a run that stopped, and such a run has always recorded
 * a part of some file.
 */
static void
check_nothing_is_dropped(const haul_ledger *ledger, int records)
{
    const haul_request *request = &ledger->load->request;
    const entry *loaded = NULL;
    bool any_left = false;
    bool any_partial = false;
    char *table;

    if (!(request->once || request->resume) || !(request->truncate || request->replace))
        return;
    for (const entry *file = ledger->entries; file < ledger->entries + ledger->count; file++)
    {
        if (loaded == NULL && file->recorded)
            loaded = file;
        any_left |= !file->complete;
        any_partial |= file->recorded && !file->complete;
    }
    if (loaded == NULL || !any_left)
        return;
    if (request->once || !any_partial)
        haul_die(HAUL_EXIT_REFUSED,
                 "%s would remove the rows of %s, and %s would not load them again\n"
                 "hint: Leave out one of the two options, or name only the new files.",
                 request->truncate ? "--truncate" : "--replace", loaded->path,
                 request->once ? "--once" : "--resume");

    table = haul_quote_literal(ledger->load->destination.name);
    if (haul_run(ledger->connection, "SELECT FROM %s WHERE table_name = %s OFFSET %d LIMIT 1",
                 ledger->sql_name, table, records) > 0)
        haul_die(HAUL_EXIT_REFUSED,
                 "--resume would go on with %s, but %s also has rows of files that are not named\n"
                 "hint: Leave out --resume to start afresh, or --truncate to keep those rows.",
                 loaded->path, ledger->load->destination.relation.label);
    free(table);
}

static void
read_records(haul_ledger *ledger)
{
    char *sql = haul_string("SELECT file_name, version, sha256, line, complete, rejects %s"
                            " ORDER BY recorded_at",
                            ledger->ours);
    PGresult *records = haul_query(ledger->connection, sql, 0);
    int last = PQntuples(records) - 1;

    for (int row = 0; row <= last; row++)
    {
        entry wanted = {.name = PQgetvalue(records, row, FILE_NAME)};
        entry *key = &wanted;
        entry **found =
            bsearch(&key, ledger->sorted, ledger->count, sizeof(entry *), compare_names);

        if (found != NULL)
            take_record(ledger, *found, records, row);
    }
    check_nothing_is_dropped(ledger, PQntuples(records));

    /* Every commit but a load's last is in the middle of a file. */
    if (ledger->resumes && !PQgetisnull(records, last, REJECTS))
        haul_rejects_resume(ledger->load->rejects, PQgetvalue(records, last, REJECTS),
                            !haul_truth_at(records, last, COMPLETE));
    PQclear(records);
    free(sql);
}

void
haul_ledger_open(haul_ledger *ledger)
{
    const haul_load *load = ledger->load;
    haul_buffer ours = {0};

    ledger->sql_name = haul_string("%s." LEDGER_NAME, load->destination.schema);
    haul_putf(&ours, "FROM %s WHERE table_name = ", ledger->sql_name);
    haul_put_literal(&ours, load->destination.name);
    haul_putf(&ours, " AND file_name IN (NULL");
    for (size_t i = 0; i < ledger->count; i++)
    {
        haul_putf(&ours, ", ");
        haul_put_literal(&ours, ledger->entries[i].name);
    }
    haul_putf(&ours, ")");
    ledger->ours = ours.data;

    create_if_missing(ledger);
    read_records(ledger);

    /* This run starts afresh, and a later --resume must not take older records for its own. */
    if (!load->request.once && !load->request.resume)
        haul_run(load->connection, "DELETE %s", ledger->ours);
}

bool
haul_ledger_is_done(const haul_ledger *ledger, size_t file, uint64_t *line)
{
    *line = ledger->entries[file].line;
    return ledger->entries[file].complete;
}

bool
haul_ledger_resumes(const haul_ledger *ledger)
{
    return ledger->resumes;
}

void
haul_ledger_record(haul_ledger *ledger, size_t file, uint64_t line, bool complete)
{
    entry *record = &ledger->entries[file];
    const struct stat *then = &record->status;
    struct stat now;

    /* The rows must be those that were hashed: a file that is still arriving is not. */
    if (stat(record->path, &now) != 0 || now.st_ino != then->st_ino ||
        now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != then->st_mtim.tv_nsec)
        haul_die(HAUL_EXIT_REFUSED, "%s changed while it was being loaded", record->path);
    record->line = line;
    record->complete = complete;
    record->touched = true;
}

static char *
current_seal(const haul_ledger *ledger)
{
    char *sql =
        haul_string("SELECT (sum(line), sum(complete::int), min(recorded_at))::pg_catalog.text %s",
                    ledger->ours);
    char *seal = haul_query_value(ledger->connection, sql, 0);

    free(sql);
    return seal;
}

void
haul_ledger_seal(haul_ledger *ledger)
{
    char *mark = haul_rejects_mark(ledger->load->rejects);
    char *sql = haul_string(
        "INSERT INTO %s"
        " (table_name, file_name, version, sha256, line, complete, rejects, recorded_at)"
        " VALUES ($1, $2, " LEDGER_VERSION ", $3, $4, $5, $6, pg_catalog.clock_timestamp())"
        " ON CONFLICT (table_name, file_name) DO UPDATE SET (line, complete, rejects, recorded_at)"
        "   = (excluded.line, excluded.complete, excluded.rejects, excluded.recorded_at)",
        ledger->sql_name);

    for (entry *file = ledger->entries; file < ledger->entries + ledger->count; file++)
    {
        char line[24];

        if (!file->touched)
            continue;
        (void) snprintf(line, sizeof(line), "%" PRIu64, file->line);
        PQclear(haul_query(ledger->connection, sql, 6, ledger->load->destination.name, file->name,
                           file->sha256, line, file->complete ? "true" : "false", mark));
        file->touched = false;
    }
    free(ledger->seal);
    ledger->seal = current_seal(ledger);
    free(sql);
    free(mark);
}

void
haul_ledger_reopen(haul_ledger *ledger)
{
    char *seal = current_seal(ledger);

    if (strcmp(seal, ledger->seal) != 0)
        haul_die(HAUL_EXIT_REFUSED, "another run has taken over this load");
    free(seal);
}
