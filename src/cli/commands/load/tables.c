/*
 * tables.c: the steps of loading a folder of tables, in their order.
 *
 *     open_tables()       matches the entries with tables, and locks all of those
 *     truncate_tables()   empties them with one statement
 *     load_in_order()     drops what is to be rebuilt, orders the tables, and has run.c fill each
 *     end_transaction()   the safeguards, the sequences, the rejects, and the commit
 *     analyze_tables()
 *
 * There is one connection and one transaction, so a failure or a kill undoes everything but the
 * moving of sequences and the publishing of rejects.  Those two therefore wait until every table
 * has passed every check.  No savepoint spans a table's load, since COPY could then not freeze.
 */
#include "cli/commands/load/tables.h"

#include "cli/commands/load/delivery.h"
#include "cli/commands/load/folder.h"
#include "cli/commands/load/history.h"
#include "cli/commands/load/inputs.h"
#include "cli/commands/load/summary.h"
#include "cli/commands/load/transaction.h"
#include "cli/common/atomic_file.h"
#include "cli/common/interrupt.h"
#include "cli/common/progress.h"
#include "cli/db/sequences.h"
#include "cli/db/table_order.h"
#include "cli/merge/empty.h"
#include "cli/send/sender.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* One of the tables. */
typedef struct member
{
    const haul_folder_entry *entry;
    haul_relation relation; /* zeroed if the table is to be created */
    int64_t old_rows;       /* how many --truncate has removed, or -1 if that is not known */
    haul_load_part part;    /* its rejects are freed early, unless they hold rows */
    const char *new_folder; /* for its rejects, and removed unless it gets any; or NULL */
    haul_load_result result;
    haul_table_figures figures;
} member;

typedef struct folder_load
{
    const haul_load_options *options;
    haul_arena *arena; /* the folder's */
    PGconn *connection;
    const char *begin_sql;
    member *members; /* in order of name */
    size_t count;
    uint64_t bytes; /* of all the files */
    haul_table_order order;
    haul_load_result total;
} folder_load;

static void
release_members(void *resource)
{
    folder_load *load = resource;

    /* The progress line shows the members' names. */
    haul_progress_stop_all();
    for (member *table = load->members; table < load->members + load->count; table++)
    {
        if (table->part.rejects != NULL)
            haul_rejects_free(table->part.rejects);
        if (table->new_folder != NULL)
            (void) rmdir(table->new_folder);
        haul_destination_free(&table->part.destination);
        haul_relation_free(&table->relation);
    }
}

/* The options for one table alone.  The safeguards that count are for the folder as a whole. */
static haul_load_options
options_for(const folder_load *load, const member *table)
{
    haul_load_options options = *load->options;

    options.table = table->entry->table;
    options.files = table->entry->files;
    options.places = table->entry->places;
    if (table->entry->sheet != NULL)
        options.file_options.sheet = table->entry->sheet;
    options.jobs = 1;
    options.min_rows = options.min_files = 0;

    /* A table that had no rows loses none by getting none. */
    options.allow_empty |= table->old_rows == 0;
    return options;
}

/* ---- Before the first row ---- */

/* Makes sure of a folder for rejects, and returns whether it is new. */
static bool
make_rejects_folder(const char *path)
{
    bool is_new = mkdir(path, ACCESSPERMS) == 0;
    haul_location_status status;

    if (is_new)
        haul_sync_name(path);
    else if (errno != EEXIST)
        haul_throw_errno("could not create the folder \"%s\"", path);
    if (!haul_location_examine(path, &status) || status.kind != HAUL_LOCATION_FOLDER)
        haul_throw_usage("with --tables, --rejects names a folder, and \"%s\" is not one", path);
    return is_new;
}

/* Each table that has rejects keeps two files open until the commit. */
static void
prepare_rejects(haul_table_folder *folder, const char *path)
{
    struct rlimit files;

    (void) make_rejects_folder(path);
    haul_table_folder_name_rejects(folder, path);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void) setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

/* Locks a table that exists, and throws if it cannot take the load. */
static void
lock_table(folder_load *load, member *table)
{
    const haul_load_options options = options_for(load, table);
    haul_relation found = {0};
    const haul_relation *relation = &table->relation;

    if (options.create)
        haul_throw(HAUL_EXIT_REFUSED,
                   "table %s already exists\nhint: Use --create-if-missing to add to it.",
                   options.table);
    if (!haul_lock_destination(&found, load->connection, &options))
        haul_throw(HAUL_EXIT_FAILED, "table %s no longer exists", options.table);
    table->relation = found;

    /* deferral.c knows the tables that the load will write by this lock. */
    if (options.rejects != NULL)
        (void) haul_lock_relation(load->connection, options.table, relation, HAUL_LOCK_MERGE);
    if (options.on_conflict != HAUL_CONFLICT_FAIL &&
        !haul_query_finds(load->connection,
                          "SELECT FROM pg_catalog.pg_index WHERE indrelid = $1 AND indisprimary", 1,
                          relation->oid))
        haul_throw(HAUL_EXIT_USAGE,
                   "%s has no primary key, which --on-conflict needs under --tables\n"
                   "hint: Load that table by itself, with --key.",
                   relation->label);
}

/* Makes the members.  All loads lock in order of name, so that two of them do not deadlock. */
static void
open_tables(folder_load *load, haul_table_folder *folder)
{
    haul_match_tables(folder, load->connection, load->options);
    load->members = haul_arena_array(load->arena, folder->count, sizeof(member));
    load->count = folder->count;
    haul_resource_remember(load, release_members);
    for (size_t i = 0; i < load->count; i++)
    {
        member *table = &load->members[i];

        table->entry = &folder->entries[i];
        if (table->entry->exists)
            lock_table(load, table);
        table->figures =
            (haul_table_figures){table->entry->exists ? table->relation.label : table->entry->table,
                                 table->entry->bytes};
    }
}

/* Empties the tables that exist.  One may inherit from another, whose rows go at the same time. */
static void
truncate_tables(folder_load *load)
{
    member *end = load->members + load->count;
    haul_strings names = {0};

    haul_progress_phase("emptying");
    for (member *table = load->members; table < end; table++)
        if (table->entry->exists)
        {
            haul_destination_borrow(&table->part.destination, load->connection, &table->relation);
            haul_history_forget_table(load->connection, &table->relation);
            table->old_rows =
                haul_count_before_truncate(load->connection, &table->part.destination);
            haul_arena_push(load->arena, &names, "%s", table->relation.own_rows);
        }
    if (names.count > 0)
        haul_truncate_together(load->connection, haul_strings_join(load->arena, &names, ", "));
    for (member *table = load->members; table < end; table++)
        if (table->entry->exists)
        {
            haul_check_rows_are_in_reach(load->connection, &table->part.destination, "--truncate",
                                         /* by_delete = */ false);
            haul_destination_free(&table->part.destination);
            table->part.destination = (haul_destination){0};
        }
}

/* Starts --rebuild-indexes for the tables that exist, or else may suggest it and returns NULL. */
static haul_rebuild *
begin_rebuild(const folder_load *load)
{
    haul_strings oids = {0};

    for (size_t i = 0; i < load->count; i++)
        if (load->members[i].entry->exists)
            haul_arena_push(load->arena, &oids, "%s", load->members[i].relation.oid);
    if (oids.count > 0 && load->options->rebuild_indexes)
        return haul_begin_rebuild_for(load->options, load->connection, &oids);
    if (oids.count > 0 && !haul_has_extension(load->connection))
        haul_suggest_rebuild_for(load->options, load->connection, &oids, load->bytes);
    return NULL;
}

static void
order_tables(folder_load *load)
{
    const haul_load_options *options = load->options;
    haul_ordered_table *tables = haul_arena_array(load->arena, load->count, sizeof(*tables));

    /* Under these options, a table that refers to itself gets all its files by one merge. */
    bool merges = options->rejects != NULL || options->on_conflict != HAUL_CONFLICT_FAIL;

    for (size_t i = 0; i < load->count; i++)
        tables[i] = (haul_ordered_table){load->members[i].relation.oid,
                                         !merges && load->members[i].entry->files.count > 1};
    load->order = haul_order_tables(load->arena, load->connection, tables, load->count);
}

/* ---- Loading ---- */

/* Makes a table's rejects, which the member owns, since they must outlast the table's load. */
static haul_rejects *
create_rejects(const folder_load *load, member *table)
{
    const haul_load_options *options = load->options;
    const char *folder = table->entry->rejects_folder;
    haul_rejects *rejects;

    if (folder != NULL && make_rejects_folder(folder))
        table->new_folder = folder;
    rejects = haul_rejects_create(&(haul_rejects_options){.path = table->entry->rejects,
                                                          .most_rows = options->max_rejects,
                                                          .dry_run = options->dry_run,
                                                          .earlier_rows = load->total.rejected});

    haul_resource_forget(rejects);
    return rejects;
}

static void
load_member(folder_load *load, member *table)
{
    const haul_load_options options = options_for(load, table);
    haul_load_result *result = &table->result;
    haul_load_part *part = &table->part;

    *part = (haul_load_part){load->connection, create_rejects(load, table),
                             table->entry->exists ? &table->relation : NULL,
                             load->order.postponed_keys, &table->figures};
    haul_report_table_begin(&table->figures);
    haul_load_table_part(&options, part, result);
    haul_report_table_end(&table->figures, result->rows.loaded);
    table->figures.name = part->destination.relation.label;

    result->deleted_is_unknown = table->old_rows < 0;
    result->merged.deleted = table->old_rows < 0 ? 0 : (uint64_t) table->old_rows;
    result->rejected = haul_rejects_count(part->rejects);
    haul_load_result_add(&load->total, result);
    if (result->rejected == 0)
    {
        (void) haul_rejects_report(part->rejects);
        haul_rejects_free(part->rejects);
        part->rejects = NULL;
    }
}

/* Fills every table, and leaves the indexes and keys as they were and checked. */
static void
load_in_order(folder_load *load)
{
    haul_rebuild *rebuild = begin_rebuild(load);
    const haul_table **tables = haul_arena_array(load->arena, load->count, sizeof(void *));

    order_tables(load);
    for (size_t i = 0; i < load->count; i++)
        load_member(load, &load->members[load->order.sequence[i]]);
    for (size_t i = 0; i < load->count; i++)
        tables[i] = &load->members[i].part.destination.table;
    haul_check_assignments_apply(&load->options->file_options, tables, load->count);
    haul_check_enough_rows_in_all(load->options, &load->total);
    haul_check_all_deferred(load->connection, load->options->rejects != NULL);
    haul_table_order_restore_keys(&load->order, load->connection);
    haul_rebuild_finish(rebuild);
}

/* ---- After the last row ---- */

/* Commits the transaction, with the sequences and the rejects, or for --dry-run rolls it back. */
static void
end_transaction(folder_load *load)
{
    const haul_load_options *options = load->options;

    for (size_t i = 0; i < load->count; i++)
        haul_sequences_check(&load->members[i].part.destination, &load->connection, 1,
                             options->reset_sequences && !options->dry_run);
    haul_check_warnings();
    for (size_t i = 0; i < load->count; i++)
        if (load->members[i].part.rejects != NULL)
            haul_rejects_sync(load->members[i].part.rejects);
    if (options->dry_run)
        haul_run(load->connection, "ROLLBACK");
    else
        haul_commit_connection(load->connection, load->total.rows.loaded);
    haul_interrupt_only_cancel();
}

static void
analyze_tables(const folder_load *load)
{
    const haul_destination **changed = haul_arena_array(load->arena, load->count, sizeof(void *));
    size_t count = 0;

    for (size_t i = 0; i < load->count; i++)
        if (load->members[i].part.needs_analyze)
            changed[count++] = &load->members[i].part.destination;
    haul_progress_phase("analyzing");
    haul_analyze_destinations(changed, count, load->connection, load->begin_sql);
}

bool
haul_load_tables(const haul_load_options *options, haul_login *login)
{
    double started = haul_now();
    haul_table_folder *folder = haul_table_folder_read(options);
    folder_load *load = haul_arena_array(&folder->arena, 1, sizeof(*load));

    *load = (folder_load){options, &folder->arena};
    for (size_t i = 0; i < folder->count; i++)
        load->bytes += folder->entries[i].bytes;
    haul_check_enough_files(options, folder->file_count);
    if (options->rejects != NULL)
        prepare_rejects(folder, options->rejects);
    if (options->jobs > 1)
        haul_notice("using one connection, because --tables needs one transaction");

    load->connection = haul_connect(login);
    load->begin_sql = haul_begin_load(load->connection, options->lock_timeout);
    open_tables(load, folder);
    haul_report_start(options->dry_run ? "would load" : "loaded", load->count, load->bytes);
    if (options->truncate)
        truncate_tables(load);
    load_in_order(load);
    end_transaction(load);
    analyze_tables(load);

    for (size_t i = 0; i < load->count; i++)
        if (load->members[i].part.rejects != NULL)
            (void) haul_rejects_report(load->members[i].part.rejects);
    for (size_t i = 0; i < load->count; i++)
    {
        const member *table = &load->members[load->order.sequence[i]];

        haul_print_table_of_many(&table->figures, &(haul_load_summary){options, &table->result,
                                                                       table->entry->files.count});
    }
    haul_print_total_of_many(started,
                             &(haul_load_summary){options, &load->total, folder->file_count});
    return load->total.rejected > 0;
}
