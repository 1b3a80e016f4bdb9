/*
 * stale.c: finds the stale tables, and gets them ready to be loaded again.
 *
 * A stale table keeps its plain indexes, and loses its foreign keys until it has its rows again.
 * Anything else that was added after the first load could change or refuse rows in the second: a
 * trigger, a policy, or a NOT VALID constraint, which the rows may well violate.  If the table has
 * any of these, the whole run starts over.
 */
#include "cli/restore/stale.h"

#include "cli/common/jobs.h"
#include "cli/restore/order.h"

typedef struct survey
{
    haul_restore_plan *plan;
    PGconn *const *jobs;
    bool *is_stale; /* for each table */
    bool has_stale;
    bool has_stale_partition;
} survey;

static bool
is_loaded(const haul_restore_table *table)
{
    return table->rows != NULL && table->rows->kind == HAUL_STEP_ROWS && table->rows->is_done;
}

static void
ask_source(void *context, int job, size_t at)
{
    survey *self = context;
    const haul_row_source *source = self->plan->task->source;
    const haul_restore_table *table = &self->plan->tables[at];
    haul_source_request request = {
        .table = table->source, .part_count = 1, .job = (size_t) job, .target = self->jobs[job]};

    if (table->source != NULL && is_loaded(table) && !self->is_stale[at])
        self->is_stale[at] = !source->is_current(source->context, &request);
}

/* Finds the stale tables.  Returns false if one's rows cannot be told from other tables'. */
static bool
find_stale(survey *self, const haul_journal *journal)
{
    const haul_restore_plan *plan = self->plan;
    bool has_routed_rows = false;
    bool has_emptied_partition = false;

    for (size_t i = 0; i < plan->table_count; i++)
    {
        const haul_restore_table *table = &plan->tables[i];
        bool is_emptied = journal->has_crashed && table->is_unlogged;

        self->is_stale[i] = is_emptied && is_loaded(table);
        has_emptied_partition |=
            is_emptied && table->is_partition && !haul_table_stands_alone(table);
        has_routed_rows |=
            is_loaded(table) && (haul_rows_are_routed(table) || table->relkind == 'p');
    }
    if (has_routed_rows && has_emptied_partition)
        return false;
    if (plan->task->source != NULL && plan->task->source->is_current != NULL)
        haul_jobs_run(&(haul_jobs){.worker_count = (int) plan->task->options->jobs,
                                   .context = self,
                                   .run = ask_source,
                                   .job_count = plan->table_count});
    for (size_t i = 0; i < plan->table_count; i++)
    {
        if (self->is_stale[i] && plan->tables[i].relkind == 'p')
            return false;
        self->has_stale |= self->is_stale[i];
        self->has_stale_partition |= self->is_stale[i] && plan->tables[i].is_partition;
    }
    return true;
}

/* Whether a table is stale, or may have a partition or a child that is. */
static bool
holds_stale_rows(const survey *self, const haul_restore_table *table)
{
    return self->is_stale[table - self->plan->tables] ||
           (table->relkind == 'p' ? self->has_stale_partition
                                  : table->has_children && self->has_stale);
}

/* Whether a step with an entry is on a table that holds stale rows. */
static bool
touches_stale_rows(const survey *self, const haul_restore_step *step)
{
    for (size_t i = 0; i < step->entry->need_count; i++)
    {
        const haul_restore_step *needed = haul_plan_need(self->plan, step->entry, i);

        if (needed != NULL && needed->table != NULL && holds_stale_rows(self, needed->table))
            return true;
    }
    return false;
}

static bool
is_stale_key(const survey *self, const haul_restore_step *step)
{
    return haul_toc_is(step->entry, "FK CONSTRAINT") && touches_stale_rows(self, step);
}

/* Whether a step that is done keeps the stale tables from being loaded as they were at first. */
static bool
prevents_reloading(const survey *self, const haul_restore_step *step)
{
    const haul_toc_entry *entry = step->entry;

    if (step->kind != HAUL_STEP_SQL ||
        (step->stage != HAUL_STAGE_FILL && step->stage != HAUL_STAGE_ADORN))
        return false;

    /* A domain's check is not listed with the tables that use it. */
    if (haul_sql_begins(entry->definition, "ALTER DOMAIN "))
        return true;

    /* A comment would be dropped with its key. */
    for (size_t i = 0; i < entry->need_count; i++)
    {
        const haul_restore_step *needed = haul_plan_need(self->plan, entry, i);

        if (needed != NULL && is_stale_key(self, needed))
            return true;
    }
    return touches_stale_rows(self, step) && !haul_is_plain_index(self->plan, step) &&
           !haul_toc_is(entry, "FK CONSTRAINT|INDEX ATTACH|STATISTICS|COMMENT|ACL");
}

/* Whether a step that is done must be done again. */
static bool
is_outdated(const survey *self, const haul_restore_step *step)
{
    if (step->stage == HAUL_STAGE_REFRESH)
        return self->has_stale || self->plan->task->has_newer_values;
    if (step->kind == HAUL_STEP_ROWS)
        return self->is_stale[step->table - self->plan->tables];
    if (step->kind == HAUL_STEP_ANALYZE)
        return holds_stale_rows(self, step->table);
    return is_stale_key(self, step);
}

bool
haul_undo_stale_steps(haul_restore_plan *plan, const haul_journal *journal, PGconn *connection,
                      PGconn *const *jobs)
{
    survey self = {.plan = plan, .jobs = jobs};
    haul_step_list outdated = {0};

    self.is_stale = haul_arena_array(plan->arena, plan->table_count, sizeof(bool));
    if (!find_stale(&self, journal))
        return false;
    for (size_t i = 0; i < plan->steps.count; i++)
    {
        haul_restore_step *step = plan->steps.items[i];

        if (step->is_done && self.has_stale && prevents_reloading(&self, step))
            return false;
        if (step->is_done && is_outdated(&self, step))
            haul_step_list_add(plan->arena, &outdated, step);
    }

    /* The keys go first, and each by itself, since all their locks might not fit in the server. */
    for (size_t i = 0; i < outdated.count; i++)
    {
        haul_restore_step *step = outdated.items[i];

        if (step->kind == HAUL_STEP_ROWS)
            haul_notice("%s is no longer up to date, and is loaded again",
                        step->table->figures.name);
        else if (step->kind == HAUL_STEP_SQL && is_stale_key(&self, step))
        {
            haul_run(connection, "BEGIN; %s", step->entry->drop);
            haul_journal_forget(connection, &(haul_step_list){&step, 1});
            haul_run(connection, "COMMIT");
        }
        step->is_done = false;
    }
    haul_run(connection, "BEGIN");
    haul_journal_forget(connection, &outdated);
    haul_journal_clear_crash(connection);
    haul_run(connection, "COMMIT");
    return true;
}
