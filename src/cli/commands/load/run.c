/*
 * run.c: the steps of loading one table, in their order.
 *
 *     run_load()              connects, begins, hashes the files, and opens the table
 *       load_destination()    reads the load history, and plans
 *         load_inputs()       empties the table, tries passes, and opens the senders
 *           load_input()      for each input: sends its rows
 *
 * commit.c has the steps that merge and commit: after the last row, and for --commit-every.
 *
 * run_part() takes the same steps within the transaction of --tables, and stops before the commit.
 *
 * Each object that these steps create is a remembered resource, so haul_try() releases all of them,
 * newest first, however the load ends.
 */
#include "cli/commands/load/load.h"

#include "cli/commands/load/commit.h"
#include "cli/commands/load/delivery.h"
#include "cli/commands/load/transaction.h"
#include "cli/commands/load/upsert.h"
#include "cli/common/interrupt.h"
#include "cli/common/progress.h"
#include "cli/db/sequences.h"
#include "cli/merge/empty.h"
#include "cli/send/steps.h"

#include <sys/resource.h>

/* ---- What a merge reports ---- */

/* Takes a row that the merge has refused; see haul_merge_options. */
static void
reject_staged_row(void *owner, int64_t position, const haul_row_error *error, const char *original,
                  size_t length)
{
    haul_load_run *run = owner;
    haul_bad_row row = haul_dispatch_locate(run->dispatcher, position);

    row.error = *error;
    haul_reject(run->rejects, &row, original, length);
}

static bool
has_rejected(void *owner)
{
    return haul_rejects_count(((haul_load_run *) owner)->rejects) > 0;
}

/* ---- The inputs ---- */

/* Opens an input, and sends the rows that begin after that line. */
static void
load_input(haul_load_run *run, size_t index, uint64_t line)
{
    haul_destination *destination = &run->destination;
    haul_send_counts *rows = &run->result->rows;
    bool columns[HAUL_MAX_FIELDS] = {0}; /* flags those of the table that the input has */
    haul_row_reader *reader =
        haul_load_input_open(&run->inputs, index, line, destination, &run->plan.columns, columns);
    static const bool none[HAUL_MAX_FIELDS];
    uint64_t read_before = rows->read;
    const haul_origin *origin =
        haul_rejects_add_input(run->rejects, reader, destination->table.columns);

    /*
     * A dry run has its rollback undo the use of sequences, which locks them, so the unused ones
     * are left out.  A column that every row has a value for does not use its sequence, but if a
     * row may ask for a default, no column is known to be such.
     */
    if (run->options->dry_run)
        haul_sequences_make_transactional(destination, run->connection,
                                          haul_row_reader_may_default(reader) ? none : columns);

    /* The files of a sync must have the same columns, but an empty one only seems to have any. */
    if (!run->options->delete_missing || !haul_load_input_is_empty(&run->inputs, index, reader))
        haul_load_prepare_merge(run, reader, columns);

    haul_dispatch_begin(run->dispatcher, reader, origin, line);
    while (!haul_dispatch_rows(run->dispatcher, &run->rows_before_commit, &line))
    {
        run->rows_before_commit = (uint64_t) run->options->commit_every;
        if (run->options->dry_run)
            continue;
        haul_load_commit_step(run, index, line);
        haul_load_prepare_merge(run, reader, columns);
    }
    haul_dispatch_end(run->dispatcher, haul_load_input_size(&run->inputs, index));
    haul_load_input_close(&run->inputs, index, reader, rows, read_before);
    if (run->history != NULL)
        haul_history_note(run->history, index, line, /* complete = */ true);
}

/* Takes away the table's old rows, for --truncate and --replace. */
static void
empty_table(haul_load_run *run)
{
    int64_t deleted;

    haul_history_forget_table(run->connection, &run->destination.relation);
    deleted = haul_empty_table(run->connection, &run->destination, run->truncates);
    run->result->deleted_is_unknown = deleted < 0;
    run->result->merged.deleted = deleted < 0 ? 0 : (uint64_t) deleted;
}

/* Empties the table and drops its indexes, as asked.  Under --tables, the caller has done that. */
static void
prepare_table(haul_load_run *run)
{
    haul_destination *table = &run->destination;
    const haul_strings oids = {&(const char *){table->relation.oid}, 1};

    haul_progress_start(table->relation.label);
    if ((run->truncates || run->options->rebuild_indexes) && run->inputs.remote != NULL)
        haul_remote_table_check_apart(run->inputs.remote, run->connection, &table->relation,
                                      run->truncates);
    if (run->result->replaced_rows)
        empty_table(run);
    if (run->options->rebuild_indexes)
    {
        run->rebuild = haul_begin_rebuild_for(run->options, run->connection, &oids);
        haul_destination_refresh(table, run->connection, &table->relation);
    }
}

/*
 * Carries out the plan for the inputs that are not loaded yet, whose sizes add up to total_bytes.
 */
static void
load_inputs(haul_load_run *run, uint64_t total_bytes)
{
    const haul_send_settings *settings = &run->plan.send;
    const haul_planned_load planned = {run->connection, &run->plan,   &run->destination,
                                       &run->inputs,    run->history, total_bytes};
    uint64_t line;
    bool is_done;

    run->result->has_extension = settings->has_extension;
    if (run->part == NULL && !run->options->rebuild_indexes)
        prepare_table(run);
    if (run->part == NULL && !settings->has_extension)
        haul_suggest_rebuild_for(run->options, run->connection,
                                 &(haul_strings){&(const char *){run->destination.relation.oid}, 1},
                                 total_bytes);
    if (run->options->verbose)
        run->plan.send.steps = haul_step_totals_create(run->connection, settings->has_extension);

    /* A pass that is undone would have computed the expressions in vain, and perhaps left traces.
     */
    is_done = run->inputs.expressions == NULL && (haul_upsert_try(&planned, &run->result->merged) ||
                                                  haul_try_without_bisecting(&planned));
    run->merged_rows = run->result->rows.loaded;
    run->pool = haul_connection_pool_create(run->connection, run->plan.most_connections,
                                            run->begin_sql, settings);
    run->inputs.settings = settings;
    run->inputs.pool = run->pool;
    run->dispatcher = haul_dispatcher_create(run->pool, settings, total_bytes);
    run->rows_before_commit =
        run->options->commit_every > 0 ? (uint64_t) run->options->commit_every : UINT64_MAX;

    for (size_t index = 0; !is_done && index < run->inputs.count; index++)
        if (!haul_history_is_complete(run->history, index, &line))
            load_input(run, index, line);
    haul_load_finish(run);
}

/* ---- The whole load ---- */

/* Loads the inputs that the load history does not record as loaded into the opened table. */
static void
load_destination(haul_load_run *run, bool created)
{
    const haul_load_options *options = run->options;
    haul_load_result *result = run->result;
    bool resumes = run->history != NULL && haul_history_read(run->history, &run->destination);
    haul_merge_options merge_options = {.on_conflict = options->on_conflict,
                                        .key = options->key,
                                        .replace = options->replace,
                                        .truncate = options->truncate && !resumes,
                                        .saves_rejects = options->rejects != NULL,
                                        .delete_missing = options->delete_missing,
                                        .slice = options->where,
                                        .most_deletes = options->max_deletes,
                                        .allow_empty = options->allow_empty,
                                        .reject = reject_staged_row,
                                        .has_rejected = has_rejected,
                                        .owner = run};
    uint64_t total_bytes = 0;
    bool has_partial_file = false;
    uint64_t line;

    haul_load_inputs_bind(&run->inputs, run->connection, &run->destination);
    merge_options.splits_copy = run->inputs.expressions != NULL;
    run->truncates = merge_options.truncate;
    result->replaced_rows = run->truncates || options->replace;
    for (size_t index = 0; index < run->inputs.count; index++)
        if (haul_history_is_complete(run->history, index, &line))
            result->files_loaded_before++;
        else
        {
            total_bytes += haul_load_input_size(&run->inputs, index);
            has_partial_file |= line > 0;
        }
    if (!has_partial_file)
        haul_check_enough_files(options, run->inputs.count - result->files_loaded_before);
    if (run->history != NULL && result->files_loaded_before == run->inputs.count)
    {
        /* Making a merge checks --where, which should not wait for the next delivery to fail. */
        if (options->where != NULL)
            (void) haul_merge_create(run->connection, &run->destination, &merge_options);
        haul_run(run->connection, "ROLLBACK");
    }
    else
    {
        /* Dropping foreign keys changes the plan.  Other loads are planned before any change. */
        if (run->part == NULL && options->rebuild_indexes)
            prepare_table(run);
        run->plan.send = (haul_send_settings){
            &run->destination, .counts = &result->rows, .rejects = run->rejects,
            .figures = run->part != NULL ? run->part->figures : NULL};
        haul_plan_load(&run->plan, options, run->connection, created, &merge_options);
        load_inputs(run, total_bytes);
    }
    result->matched_rows = haul_merge_matches_rows(&merge_options, &run->destination);
}

/* Whether some file lies in KEY=VALUE folders. */
static bool
has_folders(const haul_load_options *options)
{
    for (size_t i = 0; options->places != NULL && i < options->files.count; i++)
        if (options->places[i].pair_count > 0)
            return true;
    return false;
}

/* The whole of a load, under haul_try(). */
static void
run_load(void *argument)
{
    haul_load_run *run = argument;
    const haul_load_options *options = run->options;
    haul_load_result *result = run->result;
    struct rlimit files;

    /* Without any file, a missing table could not be created, which would hide this failure. */
    if (options->files.count == 0)
        haul_check_enough_files(options, 0);
    run->rejects = haul_rejects_create(
        &(haul_rejects_options){.path = options->rejects,
                                .most_rows = options->max_rejects,
                                .in_steps = options->commit_every > 0 || options->resume,
                                .dry_run = options->dry_run,
                                .has_folders = has_folders(options)});

    /* Each folder may get a file of rejects, which stays open. */
    if (options->rejects != NULL && has_folders(options) && getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void) setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    run->connection = haul_connect(run->login);
    run->begin_sql =
        haul_set_load_zone(run->connection, haul_begin_load(run->connection, options->lock_timeout),
                           options->file_options.timezone);
    run->inputs = haul_load_inputs_find(options, run->login);
    if (options->once && options->files.count == 0 &&
        (options->create || options->create_if_missing) &&
        haul_table_is_missing(run->connection, options->table))
    {
        haul_notice("not creating %s, as there is no file to take its columns from",
                    options->table);
        haul_run(run->connection, "ROLLBACK");
        result->table = haul_string("%s", options->table);
        return;
    }
    if (haul_load_is_recorded(options))
        run->history = haul_history_create(options, run->connection, run->rejects);
    load_destination(
        run, haul_open_destination(&run->destination, run->connection, options, &run->inputs));

    haul_progress_stop();
    result->has_rejects = haul_rejects_report(run->rejects);
    result->rejected = haul_rejects_count(run->rejects);
    if (run->plan.send.steps != NULL)
        haul_step_totals_print(run->plan.send.steps);
    result->table = haul_string("%s", run->destination.relation.label);
}

bool
haul_load_table(const haul_load_options *options, haul_login *login, haul_load_result *result,
                haul_failure *failure)
{
    haul_load_run run = {.options = options, .login = login, .result = result};
    bool loaded;

    *result = (haul_load_result){.connections = (size_t) options->jobs};
    haul_interrupt_allow();
    loaded = haul_try(run_load, &run, failure);

    /* After a failure, the progress line still shows the destination's label. */
    haul_progress_stop();
    haul_destination_free(&run.destination);
    return loaded;
}

/* A table's part of the caller's transaction, under haul_try(). */
static void
run_part(void *argument)
{
    haul_load_run *run = argument;
    bool creates = run->part->relation == NULL;

    (void) haul_set_load_zone(run->connection, "", run->options->file_options.timezone);
    run->inputs = haul_load_inputs_find(run->options, /* login = */ NULL);
    if (!creates)
        haul_destination_borrow(&run->destination, run->connection, run->part->relation);
    else if (!haul_open_destination(&run->destination, run->connection, run->options, &run->inputs))
        haul_throw(HAUL_EXIT_REFUSED, "table %s has appeared since the load began",
                   run->options->table);
    run->destination.postponed_keys = run->part->postponed_keys;
    load_destination(run, creates);
    if (run->plan.send.steps != NULL)
        haul_step_totals_print(run->plan.send.steps);
}

void
haul_load_table_part(const haul_load_options *options, haul_load_part *part,
                     haul_load_result *result)
{
    haul_load_run run = {options, .part = part, .result = result, .rejects = part->rejects,
                         .connection = part->connection};

    (void) haul_try(run_part, &run, haul_current_failure());
    part->destination = run.destination;
    haul_check_failure();
}
