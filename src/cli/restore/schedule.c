/*
 * schedule.c: chooses the next step: of those that are ready, the one that begins the costliest
 * chain.
 *
 * The claims mirror the server's locks, so that no job sits waiting for another's lock.  A step
 * whose claim is not free leaves the heap for that table's queue.  Thousands of steps may queue for
 * one table, so they are woken one at a time, and each wakes the next if it leaves the table free.
 */
#include "cli/restore/schedule.h"

#include "cli/common/jobs.h"

typedef struct schedule
{
    haul_restore_plan *plan;
    haul_step_runner *run;
    void *context;
    haul_restore_step **ready; /* a binary heap, with room for every step */
    size_t ready_count;
    size_t unfinished;
} schedule;

static bool
goes_before(const haul_restore_step *a, const haul_restore_step *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->position < b->position;
}

static void
push_ready(schedule *self, haul_restore_step *step)
{
    size_t at = self->ready_count++;

    for (; at > 0 && goes_before(step, self->ready[(at - 1) / 2]); at = (at - 1) / 2)
        self->ready[at] = self->ready[(at - 1) / 2];
    self->ready[at] = step;
}

static haul_restore_step *
pop_ready(schedule *self)
{
    haul_restore_step *first = self->ready[0];
    haul_restore_step *last = self->ready[--self->ready_count];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < self->ready_count; at = child)
    {
        if (child + 1 < self->ready_count &&
            goes_before(self->ready[child + 1], self->ready[child]))
            child++;
        if (!goes_before(self->ready[child], last))
            break;
        self->ready[at] = self->ready[child];
    }
    self->ready[at] = last;
    return first;
}

/* The table of a claim of the step's that is not free, or NULL. */
static haul_restore_table *
find_obstacle(const haul_restore_step *step)
{
    for (const haul_table_claim *claim = step->claims; claim != NULL; claim = claim->next)
        if (claim->table->is_taken || (!claim->is_shared && claim->table->sharers > 0))
            return claim->table;
    return NULL;
}

static void
block(haul_restore_step *step, haul_restore_table *table)
{
    step->next_blocked = NULL;
    if (table->first_blocked == NULL)
        table->first_blocked = step;
    else
        table->last_blocked->next_blocked = step;
    table->last_blocked = step;
}

/* For each of a step's tables, but for its obstacle, wakes a step that might now have it. */
static void
wake_others(schedule *self, const haul_restore_step *step, const haul_restore_table *obstacle)
{
    for (const haul_table_claim *claim = step->claims; claim != NULL; claim = claim->next)
    {
        haul_restore_table *table = claim->table;

        if (table != obstacle && !table->is_taken && table->first_blocked != NULL)
        {
            push_ready(self, table->first_blocked);
            table->first_blocked = table->first_blocked->next_blocked;
        }
    }
}

static void
set_claims(const haul_restore_step *step, bool are_held)
{
    for (const haul_table_claim *claim = step->claims; claim != NULL; claim = claim->next)
        if (claim->is_shared)
            claim->table->sharers += are_held ? 1 : -1;
        else
            claim->table->is_taken = are_held;
}

static void
release_followers(schedule *self, haul_restore_step *step)
{
    step->is_done = true;
    self->unfinished--;
    for (size_t i = 0; i < step->followers.count; i++)
        if (--step->followers.items[i]->unmet == 0)
            push_ready(self, step->followers.items[i]);
}

static bool
choose_step(void *context, size_t *position)
{
    schedule *self = context;

    while (self->ready_count > 0)
    {
        haul_restore_step *step = pop_ready(self);
        haul_restore_table *obstacle;

        if (step->is_done || step->kind == HAUL_STEP_WAIT)
        {
            release_followers(self, step);
            continue;
        }
        obstacle = find_obstacle(step);
        if (obstacle != NULL)
            block(step, obstacle);
        else
            set_claims(step, /* are_held = */ true);
        wake_others(self, step, obstacle);
        if (obstacle == NULL)
        {
            *position = step->position;
            return true;
        }
    }
    return false;
}

static void
run_chosen(void *context, int job, size_t position)
{
    const schedule *self = context;

    self->run(self->context, job, self->plan->steps.items[position]);
}

static void
finish_step(void *context, size_t position)
{
    schedule *self = context;
    haul_restore_step *step = self->plan->steps.items[position];

    set_claims(step, /* are_held = */ false);
    wake_others(self, step, /* obstacle = */ NULL);
    release_followers(self, step);
}

/* Counts what each step of the stage waits for, and the steps themselves. */
static void
count_unmet(schedule *self, haul_restore_stage stage)
{
    self->unfinished = 0;
    for (size_t i = 0; i < self->plan->steps.count; i++)
    {
        const haul_restore_step *step = self->plan->steps.items[i];

        if (step->stage != stage)
            continue;
        self->unfinished++;
        for (size_t k = 0; k < step->followers.count; k++)
            step->followers.items[k]->unmet++;
    }
}

/* Sets the priorities, from the last step to the first.  The heap's room serves for the sorting. */
static void
set_priorities(schedule *self, haul_restore_stage stage)
{
    haul_restore_step **sorted = self->ready;
    size_t count = 0;

    count_unmet(self, stage);
    for (size_t i = 0; i < self->plan->steps.count; i++)
        if (self->plan->steps.items[i]->stage == stage && self->plan->steps.items[i]->unmet == 0)
            sorted[count++] = self->plan->steps.items[i];
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < sorted[i]->followers.count; k++)
            if (--sorted[i]->followers.items[k]->unmet == 0)
                sorted[count++] = sorted[i]->followers.items[k];
    if (count < self->unfinished)
        haul_throw(HAUL_EXIT_DATA, "the archive's objects depend on each other in a circle");

    while (count-- > 0)
    {
        haul_restore_step *step = sorted[count];

        for (size_t k = 0; k < step->followers.count; k++)
            step->priority = haul_max(step->priority, step->followers.items[k]->priority);
        step->priority += step->is_done ? 0 : step->cost;
    }
}

void
haul_run_stage(haul_restore_plan *plan, haul_restore_stage stage, haul_step_runner *run,
               void *context)
{
    schedule self = {.plan = plan, .run = run, .context = context};

    self.ready = haul_arena_array(plan->arena, plan->steps.count, sizeof(*self.ready));
    set_priorities(&self, stage);
    count_unmet(&self, stage);
    for (size_t i = 0; i < plan->steps.count; i++)
        if (plan->steps.items[i]->stage == stage && plan->steps.items[i]->unmet == 0)
            push_ready(&self, plan->steps.items[i]);
    haul_jobs_run(&(haul_jobs){.worker_count = (int) plan->task->options->jobs,
                               .context = &self,
                               .run = run_chosen,
                               .choose = choose_step,
                               .finish = finish_step});
    haul_assert(self.unfinished == 0);
}
