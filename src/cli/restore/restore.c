/*
 * restore.c: a restore from beginning to end.
 *
 * The first connection holds the lock of the run and does the serial stages.  Each job has another.
 */
#include "cli/restore/restore.h"

#include "cli/common/interrupt.h"
#include "cli/common/progress.h"
#include "cli/restore/order.h"
#include "cli/restore/schedule.h"
#include "cli/restore/stale.h"
#include "cli/restore/steps.h"
#include "cli/restore/target.h"

#include <stdlib.h>

typedef struct restorer
{
    const haul_restore_task *task;
    haul_arena arena;
    haul_restore_plan *plan;
    PGconn *first;
    PGconn *jobs[HAUL_RESTORE_MOST_JOBS];

    haul_journal found; /* as this run found the journal */
    bool is_resumed;    /* this run goes on with that journal */
    bool has_journal;   /* the target has a journal of this plan */
    bool has_dropped;   /* this run has committed drops */
    bool has_extension;
    size_t earlier_tables; /* that an earlier run has loaded */
} restorer;

static void
connect_all(restorer *self)
{
    self->first = haul_connect(&self->task->options->login);
    haul_target_prepare_session(self->first, self->plan->script);
    haul_journal_lock(self->first);
    for (int i = 0; i < self->task->options->jobs; i++)
    {
        self->jobs[i] = haul_connect_beside(self->first, /* begin_sql = */ NULL);
        if (self->jobs[i] == NULL)
            haul_throw(HAUL_EXIT_CONNECTION, "a second connection has led to another server");
        haul_target_prepare_session(self->jobs[i], self->plan->script);
        haul_journal_join(self->jobs[i]);
    }
    self->has_extension = haul_has_extension(self->jobs[0]);
}

/* Counts the tables that have rows to load, or else those of them that are complete. */
static size_t
count_tables(const restorer *self, bool only_complete)
{
    size_t count = 0;

    for (size_t i = 0; i < self->plan->steps.count; i++)
        count += self->plan->steps.items[i]->kind == HAUL_STEP_ROWS &&
                 (self->plan->steps.items[i]->is_done || !only_complete);
    return count;
}

/* Drops the plan's objects, some of which an unfinished run may have made or dropped. */
static void
drop_remains(restorer *self)
{
    haul_restore_options options = *self->task->options;

    options.clean = options.if_exists = true;
    haul_target_drop(self->first,
                     &haul_script_make(&self->arena, self->plan->archive, &options)->drops,
                     /* warns_of_missing = */ false,
                     /* keeps_public = */ !self->task->options->clean, &self->has_dropped);
    haul_journal_end_drops(self->first);
}

/* Whether a table's rows are added to what is there, and would outlast the drops of --clean. */
static bool
is_appended_to(const haul_restore_table *table)
{
    return !table->is_made_here && !table->is_of_extension;
}

/* Refuses to start over if an earlier run has added rows to a table that would keep them. */
static void
refuse_second_load(restorer *self)
{
    for (size_t i = 0; i < self->plan->table_count; i++)
        if (is_appended_to(&self->plan->tables[i]) && self->plan->tables[i].rows->is_done)
            haul_throw(HAUL_EXIT_REFUSED,
                       "starting over would add the rows of %s a second time\nhint: Use --resume, "
                       "or empty the tables and drop the schema " HAUL_JOURNAL_SCHEMA ".",
                       self->plan->tables[i].figures.name);
}

/* Refuses --resume without a journal if a run that finished may have added the rows already. */
static void
refuse_finished_run(restorer *self)
{
    haul_target_describe_tables(self->first, self->plan);
    for (size_t i = 0; i < self->plan->table_count; i++)
        if (is_appended_to(&self->plan->tables[i]) &&
            haul_target_has_rows(self->first, &self->plan->tables[i]))
            haul_throw(HAUL_EXIT_REFUSED,
                       "there is no unfinished run, and %s has rows, which an earlier run may have "
                       "added\nhint: To add the archive's rows anyway, leave out --resume.",
                       self->plan->tables[i].figures.name);
}

/* Refuses to go on if a load would empty a table of rows that others have written meanwhile. */
static void
refuse_others_rows(restorer *self)
{
    for (size_t i = 0; i < self->plan->table_count; i++)
    {
        const haul_restore_table *table = &self->plan->tables[i];

        /* A row source's table may hold parts, or stale rows, from an earlier run. */
        if (table->rows != NULL && !table->rows->is_done && table->source == NULL &&
            haul_table_stands_alone(table) && haul_target_has_rows(self->first, table))
            haul_throw(HAUL_EXIT_REFUSED,
                       "%s is not restored yet, but has rows from elsewhere\n"
                       "hint: Save them if they matter, and empty the table.",
                       table->figures.name);
    }
}

/* Goes on with the target's journal or begins one, and does the drops of --clean. */
static void
open_journal(restorer *self)
{
    const haul_restore_options *options = self->task->options;

    self->found = haul_journal_read(self->first, self->plan);
    self->is_resumed = self->found.exists && options->resume;
    if (self->is_resumed && self->found.is_lost)
        haul_throw(HAUL_EXIT_REFUSED, "a crash has emptied the record of the unfinished run\n"
                                      "hint: Use --clean without --resume to start over.");
    if (self->is_resumed && !self->found.is_of_plan)
        haul_throw(
            HAUL_EXIT_REFUSED,
            "the unfinished run in this database had another source, other definitions, or "
            "another --schema or --table\nhint: Use --clean without --resume to start over.");
    if (self->found.exists && !options->resume && !options->clean)
        haul_throw(HAUL_EXIT_REFUSED, "this database holds an unfinished restore or clone\n"
                                      "hint: Use --resume to go on, or --clean to start over.");
    if (self->found.is_of_plan && !self->is_resumed)
    {
        haul_journal_read_steps(self->first, self->plan);
        haul_target_describe_tables(self->first, self->plan);
        refuse_second_load(self);
    }
    if (!self->found.exists && options->resume)
        refuse_finished_run(self);
    if (self->found.exists)
        haul_journal_unlink_large_objects(self->first);
    else if (!options->clean)
        haul_target_refuse_existing(self->first, self->plan);

    if (!self->is_resumed)
        haul_journal_begin(self->first, self->plan, /* must_drop = */ options->clean);
    haul_journal_read_steps(self->first, self->plan);
    self->has_journal = true;
    haul_interrupt_set_note("pg_haul: the tables that were listed are complete; "
                            "run the command again with --resume to go on\n");

    if (self->is_resumed ? self->found.must_drop : self->found.exists)
        drop_remains(self);
    else if (!self->is_resumed && options->clean)
    {
        haul_target_drop(self->first, &self->plan->script->drops,
                         /* warns_of_missing = */ !options->if_exists, /* keeps_public = */ false,
                         &self->has_dropped);
        haul_journal_end_drops(self->first);
    }
}

static void
define_objects(restorer *self)
{
    const haul_row_source *source = self->task->source;

    haul_do_in_order(self->plan, HAUL_STAGE_DEFINE, self->first);
    haul_target_describe_tables(self->first, self->plan);
    if (source != NULL && source->before_rows != NULL)
        source->before_rows(source->context, self->first);
}

/* Drops all that earlier runs have made, unless that would take or leave something of others'. */
static void
start_over(restorer *self)
{
    haul_restore_plan *plan = self->plan;
    const char *obstacle = haul_journal_older_extension(self->first, plan);

    refuse_second_load(self);
    if (obstacle != NULL)
        haul_throw(
            HAUL_EXIT_REFUSED,
            "some tables are no longer up to date, and starting over would affect %s, which "
            "was in the database before\nhint: Use --clean without --resume, or a new database.",
            obstacle);
    haul_notice("some tables are no longer up to date, and too much rests on them; starting over");
    haul_journal_unlink_large_objects(self->first);
    haul_journal_begin(self->first, plan, /* must_drop = */ true);
    haul_journal_read_steps(self->first, plan);
    drop_remains(self);
    define_objects(self);
}

static void
start_report(restorer *self)
{
    size_t all = count_tables(self, /* only_complete = */ false);
    uint64_t bytes = 0;

    self->earlier_tables = count_tables(self, /* only_complete = */ true);
    if (self->is_resumed)
        haul_notice("going on with an unfinished run, in which %zu of %zu tables are complete",
                    self->earlier_tables, all);
    for (size_t i = 0; i < self->plan->table_count; i++)
        if (self->plan->tables[i].rows != NULL && !self->plan->tables[i].rows->is_done)
            bytes += self->plan->tables[i].figures.expected_bytes;
    haul_report_start(self->task->source != NULL ? "cloned" : "restored",
                      all - self->earlier_tables, bytes);
}

static void
run_step(void *context, int job, haul_restore_step *step)
{
    const restorer *self = context;

    haul_do_step(self->plan, step, job, self->jobs[job]);
}

static void
run_stages(void *argument)
{
    restorer *self = argument;
    const haul_row_source *source = self->task->source;

    open_journal(self);
    define_objects(self);
    if (self->is_resumed &&
        !haul_undo_stale_steps(self->plan, &self->found, self->first, self->jobs))
        start_over(self);
    if (self->is_resumed)
        refuse_others_rows(self);
    haul_order_steps(self->plan, /* loads_through_keys = */ self->has_extension);
    start_report(self);
    haul_run_stage(self->plan, HAUL_STAGE_FILL, run_step, self);
    haul_do_in_order(self->plan, HAUL_STAGE_ADORN, self->first);
    haul_run_stage(self->plan, HAUL_STAGE_REFRESH, run_step, self);
    if (source != NULL && source->at_end != NULL)
        source->at_end(source->context, self->first);
    haul_do_in_order(self->plan, HAUL_STAGE_CLOSE, self->first);
}

/* After a failure, drops a journal that this run has begun and that has changed nothing. */
static void
drop_empty_journal(void *argument)
{
    restorer *self = argument;

    for (size_t i = 0; i < self->plan->steps.count; i++)
        if (self->plan->steps.items[i]->is_done)
            return;
    if (self->found.exists || self->has_dropped || PQstatus(self->first) != CONNECTION_OK)
        return;
    if (PQtransactionStatus(self->first) != PQTRANS_IDLE)
        haul_run(self->first, "ROLLBACK");
    haul_journal_drop(self->first);
    self->has_journal = false;
}

static void
add_summary_keys(haul_json *json, const void *argument)
{
    const restorer *self = argument;

    haul_json_integer(json, "earlier_tables", self->earlier_tables);
    haul_json_bool(json, "extension", self->has_extension);
}

static void
free_arena(void *arena)
{
    haul_arena_free(arena);
}

static void
restore(void *argument)
{
    restorer *self = argument;
    haul_failure *failure = haul_current_failure();
    double started = haul_now();
    haul_failure ignored = {0};

    haul_resource_remember(&self->arena, free_arena);
    self->plan = haul_plan_restore(&self->arena, self->task);
    connect_all(self);
    if (haul_try(run_stages, self, failure))
    {
        haul_interrupt_set_note(NULL);
        haul_report_finish(started, NULL, add_summary_keys, self);
        return;
    }
    if (self->has_journal)
        haul_try(drop_empty_journal, self, &ignored);
    if (self->has_journal)
        (void) snprintf(
            failure->epilogue, sizeof(failure->epilogue),
            "%s%zu of %zu tables are complete; once the cause is put right, --resume goes on",
            self->has_dropped ? "old objects are dropped, and " : "",
            count_tables(self, /* only_complete = */ true),
            count_tables(self, /* only_complete = */ false));
}

void
haul_restore(const haul_restore_task *task)
{
    restorer self = {.task = task};
    haul_failure own = {0};
    haul_failure *outer = haul_current_failure();

    haul_try(restore, &self, outer != NULL ? outer : &own);
    if (own.status != HAUL_EXIT_OK)
        haul_exit_with_failure(&own);
    haul_check_failure();
}
