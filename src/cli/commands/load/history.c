/*
 * history.c: the table pg_haul_loads, in the schema of the table being loaded.  docs/nightly.md
 * describes it.  A record is only ever written in the transaction that holds its rows, and is
 * deleted in the one that takes them away.
 *
 * Loads into one table take turns by an advisory lock.  That also makes a new run wait for the last
 * commit of one that was killed.  A pooler allows no lock that outlasts a transaction, so a load
 * under --commit-every checks in each new transaction that no other run has changed the records of
 * its files.
 */
#include "cli/commands/load/history.h"

#include "cli/commands/load/file_record.h"
#include "cli/common/arena.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define RECORD_VERSION "1"
#define HISTORY_TABLE "pg_haul_loads"

/* The first half of our advisory lock keys: "haul" in ASCII. */
#define LOCK_CLASS "1751217516"

/* Enough for two sums and a time stamp; see read_digest(). */
#define DIGEST_BYTES 128

struct haul_history
{
    const haul_load_options *options;
    PGconn *connection;
    haul_rejects *rejects;
    haul_file_record *files;
    haul_file_record **sorted; /* by name */
    size_t count;
    haul_arena arena; /* for the files and for the strings below */

    /* The fields below are set once the destination is locked. */
    const haul_destination *destination;
    const char *sql_name;      /* of the history's table */
    const char *names;         /* of the files, as an array constant */
    char digest[DIGEST_BYTES]; /* of their records as this run last wrote them */
};

/* ---- For any load ---- */

void
haul_history_lock(PGconn *connection, const char *sql_name)
{
    PQclear(haul_query(connection,
                       "SELECT pg_catalog.pg_advisory_xact_lock(" LOCK_CLASS
                       ", pg_catalog.hashtext($1))",
                       1, sql_name));
}

/*
 * Whether the destination's schema has a history.  This queries pg_class, because taking an
 * advisory lock does not refresh the session's catalog caches, so a lookup by name could miss a
 * table that was just committed.
 */
static bool
history_exists(PGconn *connection, const haul_destination *destination)
{
    return haul_query_finds(
        connection,
        "SELECT FROM pg_catalog.pg_class l JOIN pg_catalog.pg_class t USING (relnamespace)"
        " WHERE l.relname = '" HISTORY_TABLE "' AND t.oid = $1",
        1, destination->relation.oid);
}

bool
haul_history_has_table(PGconn *connection, const haul_destination *destination)
{
    char *sql = haul_string("SELECT FROM %s." HISTORY_TABLE " WHERE table_name = $1 LIMIT 1",
                            destination->schema);
    bool found = history_exists(connection, destination) &&
                 haul_query_finds(connection, sql, 1, destination->name);

    free(sql);
    return found;
}

/*
 * Lists the history tables in the schemas of the table $1 and of its partitions.  Each row has the
 * history table's name, the names of those tables that share its schema, and whether the role may
 * delete from it.  A partition that was loaded by its own name is recorded in its own schema.
 */
static const char history_tables_sql[] =
    "SELECT l.oid::pg_catalog.regclass, pg_catalog.array_agg(t.relname),"
    "   pg_catalog.has_schema_privilege(relnamespace, 'USAGE') AND"
    "   pg_catalog.has_table_privilege(l.oid, 'SELECT') AND"
    "   pg_catalog.has_table_privilege(l.oid, 'DELETE')"
    "  FROM pg_catalog.pg_class l JOIN pg_catalog.pg_class t USING (relnamespace)"
    " WHERE l.relname = '" HISTORY_TABLE
    "' AND t.oid" HAUL_AMONG_SQL(HAUL_TREE_SQL) " GROUP BY l.oid, relnamespace";

void
haul_history_forget_table(PGconn *connection, const haul_relation *relation)
{
    PGresult *histories = haul_query(connection, history_tables_sql, 1, relation->oid);

    for (int row = 0; row < PQntuples(histories); row++)
    {
        const char *name = PQgetvalue(histories, row, 0);
        char *tables = haul_sql_literal(connection, PQgetvalue(histories, row, 1));

        if (haul_truth_at(histories, row, 2))
            haul_run(connection, "DELETE FROM %s WHERE table_name = ANY (%s)", name, tables);
        else
            haul_warning("%s may still list files whose rows are gone from %s\n"
                         "hint: Clearing it takes the SELECT and DELETE privileges.",
                         name, relation->label);
        free(tables);
    }
    PQclear(histories);
}

/* ---- The files ---- */

static int
compare_names(const void *a, const void *b)
{
    return strcmp((*(haul_file_record *const *) a)->name, (*(haul_file_record *const *) b)->name);
}

static void
free_history(void *history)
{
    haul_arena_free(&((haul_history *) history)->arena);
    free(history);
}

haul_history *
haul_history_create(const haul_load_options *options, PGconn *connection, haul_rejects *rejects)
{
    const haul_strings *files = &options->files;
    haul_history *history = haul_alloc(1, sizeof(*history));
    haul_file_record **sorted;

    *history = (haul_history){options, connection, rejects, .count = files->count};
    haul_resource_remember(history, free_history);
    history->files = haul_arena_array(&history->arena, files->count, sizeof(haul_file_record));
    history->sorted = sorted =
        haul_arena_array(&history->arena, files->count, sizeof(haul_file_record *));
    for (size_t i = 0; i < files->count; i++)
    {
        history->files[i] = haul_file_record_create(&history->arena, options, i);
        sorted[i] = &history->files[i];
    }

    qsort(sorted, files->count, sizeof(haul_file_record *), compare_names);
    for (size_t i = 1; i < files->count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            haul_throw_usage("\"%s\" and \"%s\" would be recorded under the same name",
                             sorted[i - 1]->path, sorted[i]->path);
    return history;
}

/* ---- Reading the records ---- */

/* Creates the history's table, unless another session has since it was found missing. */
static void
create_history(const haul_history *history)
{
    haul_history_lock(history->connection, history->sql_name);
    if (!history_exists(history->connection, history->destination))
        haul_run(history->connection,
                 "CREATE TABLE %s (table_name pg_catalog.text, file_name pg_catalog.text,"
                 " version integer NOT NULL, sha256 pg_catalog.text NOT NULL, line bigint NOT NULL,"
                 " complete boolean NOT NULL, rejects pg_catalog.text,"
                 " recorded_at timestamp with time zone NOT NULL,"
                 " PRIMARY KEY (table_name, file_name));"
                 " COMMENT ON TABLE %s IS 'the files that pg_haul has loaded into this schema'",
                 history->sql_name, history->sql_name);
}

/*
 * Runs "HEAD FROM history WHERE ...  TAIL" on the records of this load's files.  The caller clears
 * the result.
 */
static PGresult *
query_records(const haul_history *history, const char *head, const char *tail)
{
    char *sql = haul_string("%s FROM %s WHERE table_name = $1 AND file_name = ANY ($2) %s", head,
                            history->sql_name, tail);
    PGresult *result =
        haul_query(history->connection, sql, 2, history->destination->name, history->names);

    free(sql);
    return result;
}

/* The columns that haul_history_read() selects. */
enum
{
    FILE_NAME,
    VERSION,
    SHA256,
    LINE,
    COMPLETE,
    REJECTS
};

/*
 * Checks an earlier run's record of a file and, under --once or --resume, copies into `file` how
 * far that run got.  Throws if the record rules out this load.
 */
static void
take_record(const haul_history *history, haul_file_record *file, const PGresult *records, int row)
{
    const haul_load_options *options = history->options;
    bool complete = haul_truth_at(records, row, COMPLETE);

    if (strcmp(PQgetvalue(records, row, VERSION), RECORD_VERSION) != 0)
        haul_throw(
            HAUL_EXIT_REFUSED,
            "the record of %s in %s has format version %s, and this pg_haul knows " RECORD_VERSION,
            file->name, history->sql_name, PQgetvalue(records, row, VERSION));
    if (!haul_load_skips_recorded(options))
    {
        if (!complete && !options->truncate)
            haul_throw(HAUL_EXIT_REFUSED,
                       "%s is already loaded up to line %s\nhint: Pass --resume to load the rest.",
                       file->path, PQgetvalue(records, row, LINE));
        return;
    }
    if (strcmp(PQgetvalue(records, row, SHA256), file->sha256) != 0)
        haul_throw(HAUL_EXIT_REFUSED,
                   "%s has changed since it was %s\n"
                   "hint: To load it from its start, rename it or delete its row from %s.",
                   file->path, complete ? "loaded" : "partly loaded", history->sql_name);
    file->is_earlier = true;
    file->complete = complete;
    file->line = (uint64_t) haul_number_at(records, row, LINE);
}

/*
 * Throws if removing old rows, together with --once or --resume, would leave the table with other
 * rows than exactly those of the named files.  `records` is how many of those files have a
 * record.
 *
 * A load ignores --truncate only to resume a run that stopped, and such a run has always recorded
 * some file as partly loaded.
 */
static void
check_nothing_is_dropped(const haul_history *history, int records)
{
    const haul_load_options *options = history->options;
    const haul_file_record *loaded = NULL;
    bool any_left = false;
    bool any_partial = false;
    char *table;

    if (!haul_load_skips_recorded(options) || haul_load_removing_option(options) == NULL)
        return;
    for (const haul_file_record *file = history->files; file < history->files + history->count;
         file++)
    {
        if (loaded == NULL && file->is_earlier)
            loaded = file;
        any_left |= !file->complete;
        any_partial |= file->is_earlier && !file->complete;
    }
    if (loaded == NULL || !any_left)
        return;
    if (options->once || !any_partial)
        haul_throw(HAUL_EXIT_REFUSED,
                   "%s would remove the rows of %s, and %s would not load them again\n"
                   "hint: Leave out one of the two options, or name only the new files.",
                   haul_load_removing_option(options), loaded->path,
                   options->once ? "--once" : "--resume");

    table = haul_sql_literal(history->connection, history->destination->name);
    if (haul_run(history->connection, "SELECT FROM %s WHERE table_name = %s OFFSET %d LIMIT 1",
                 history->sql_name, table, records) > 0)
        haul_throw(
            HAUL_EXIT_REFUSED,
            "--resume would go on with %s, but %s also has rows of files that are not named\n"
            "hint: Leave out --resume to start afresh, or --truncate to keep those rows.",
            loaded->path, history->destination->relation.label);
    free(table);
}

bool
haul_history_read(haul_history *history, const haul_destination *destination)
{
    haul_arena *arena = &history->arena;
    bool resumes = false;
    PGresult *records;
    int last;

    history->destination = destination;
    history->sql_name = haul_arena_format(arena, "%s." HISTORY_TABLE, destination->schema);
    if (!history_exists(history->connection, destination))
        create_history(history);
    haul_adopt_records(arena, history->connection, history->sql_name, destination->name,
                       history->files, history->count);
    qsort(history->sorted, history->count, sizeof(haul_file_record *), compare_names);
    history->names =
        haul_file_record_array(arena, history->files, history->count, /* of_all_ends = */ false);

    records = query_records(history, "SELECT file_name, version, sha256, line, complete, rejects",
                            "ORDER BY recorded_at");
    last = PQntuples(records) - 1;
    for (int row = 0; row <= last; row++)
    {
        haul_file_record *key = &(haul_file_record){.name = PQgetvalue(records, row, FILE_NAME)};
        haul_file_record **found = bsearch(&key, history->sorted, history->count,
                                           sizeof(haul_file_record *), compare_names);

        if (found == NULL)
            continue;
        take_record(history, *found, records, row);
        resumes |= (*found)->is_earlier && (history->options->resume || !(*found)->complete);
    }
    check_nothing_is_dropped(history, PQntuples(records));

    /*
     * The latest record tells whether its run finished: all commits but the last are in mid-file.
     */
    if (resumes && !PQgetisnull(records, last, REJECTS))
        haul_rejects_resume(history->rejects, PQgetvalue(records, last, REJECTS),
                            !haul_truth_at(records, last, COMPLETE));
    PQclear(records);

    /* This run starts afresh, and a later --resume must not take older records for its own. */
    if (!haul_load_skips_recorded(history->options))
        PQclear(query_records(history, "DELETE", ""));
    return resumes;
}

bool
haul_history_is_complete(const haul_history *history, size_t file, uint64_t *line)
{
    *line = history != NULL ? history->files[file].line : 0;
    return history != NULL && history->files[file].complete;
}

/* ---- Writing the records ---- */

void
haul_history_note(haul_history *history, size_t file, uint64_t line, bool complete)
{
    haul_file_record *record = &history->files[file];
    haul_location_status now;

    /* The loaded rows must be those that were hashed, so the file must not have changed since. */
    if (!haul_location_examine(record->path, &now) ||
        !haul_location_is_unchanged(&record->status, &now))
        haul_throw(HAUL_EXIT_REFUSED, "%s changed while it was being loaded", record->path);
    record->line = line;
    record->complete = complete;
    record->is_unwritten = true;
}

/* Reads text that changes whenever a run changes the records of this load's files. */
static void
read_digest(const haul_history *history, char digest[DIGEST_BYTES])
{
    PGresult *result = query_records(
        history, "SELECT (sum(line), sum(complete::int), min(recorded_at))::pg_catalog.text", "");

    (void) snprintf(digest, DIGEST_BYTES, "%s", PQgetvalue(result, 0, 0));
    PQclear(result);
}

void
haul_history_write(haul_history *history)
{
    char *mark = haul_rejects_mark(history->rejects);
    char *sql = haul_string(
        "INSERT INTO %s"
        " (table_name, file_name, version, sha256, line, complete, rejects, recorded_at)"
        " VALUES ($1, $2, " RECORD_VERSION ", $3, $4, $5, $6, pg_catalog.clock_timestamp())"
        " ON CONFLICT (table_name, file_name) DO UPDATE SET (line, complete, rejects, recorded_at)"
        "   = (excluded.line, excluded.complete, excluded.rejects, excluded.recorded_at)",
        history->sql_name);

    for (haul_file_record *file = history->files; file < history->files + history->count; file++)
    {
        char line[24];

        if (!file->is_unwritten)
            continue;
        (void) snprintf(line, sizeof(line), "%" PRIu64, file->line);
        PQclear(haul_query(history->connection, sql, 6, history->destination->name, file->name,
                           file->sha256, line, file->complete ? "true" : "false", mark));
        file->is_unwritten = false;
    }
    read_digest(history, history->digest);
    free(sql);
    free(mark);
}

void
haul_history_check_unchanged(const haul_history *history)
{
    char digest[DIGEST_BYTES];

    read_digest(history, digest);
    if (strcmp(digest, history->digest) != 0)
        haul_throw(HAUL_EXIT_REFUSED, "another run has taken over this load");
}
