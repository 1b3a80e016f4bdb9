/*
 * prover.c: connects the core's verdicts on rows with the writer's targets, and with the steps.
 *
 * A table whose checks are compiled has all its rows listed under "vectorized".  Those that the
 * server checks nevertheless are listed once more, under "row by row".  That leaves out a table's
 * first row and the rows from before the load proved large, which keeps haul.last_steps() short.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/rel.h"

#include "server/writer/prover.h"

static bool
has_work(const haul_row_checks *checks)
{
    return checks->domains != NULL || haul_row_checks_give_verdicts(checks);
}

/* Makes the main thread's own batch, with a column for each attribute. */
static void
prepare_late_checks(haul_prover *self)
{
    size_t count = self->checks.late.layout.count;

    self->columns = palloc0(count * sizeof(haul_cell *));
    self->checker = palloc(sizeof(haul_row_checker));
    self->scratch =
        AllocSetContextCreate(CurrentMemoryContext, "pg_haul checks", ALLOCSET_DEFAULT_SIZES);
    haul_row_checker_init(self->checker, &self->checks.late, self->columns, &self->arena);
}

haul_prover *
haul_prover_create(const haul_insert_context *context, haul_tuple_chunk_plan *plan,
                   const char *against_runs)
{
    haul_prover *self = palloc0(sizeof(*self));

    self->plan = plan;
    self->targets = palloc(0);
    self->domain_steps = palloc0(2 * plan->setup->column_count * sizeof(haul_step *));
    haul_compile_table_checks(&self->checks, context, plan, against_runs);
    if (self->checks.is_late)
        prepare_late_checks(self);
    if (has_work(&self->checks.early))
        atomic_store(&plan->checks, &self->checks.early);
    return self;
}

/* ---- Targets ---- */

static void
set_target(haul_prover *self, uint32 number, haul_target_table *target)
{
    if (number >= self->target_capacity)
    {
        uint32 capacity = 2 * Max(number + 1, self->checks.partition_count);

        self->targets = repalloc(self->targets, capacity * sizeof(haul_target_table *));
        while (self->target_capacity < capacity)
            self->targets[self->target_capacity++] = NULL;
    }
    self->targets[number] = target;
}

/* Compiles what the target adds to the checks, unless something else keeps its rows from runs. */
static haul_unproved
admit_target(haul_prover *self, haul_target_table *target)
{
    haul_unproved unproved = {0};
    uint32 number;

    if (!target->after_insert.context->large)
        unproved.reason = HAUL_REASON_SMALL_INPUT;
    else if (self == NULL)
        unproved.reason = "the rows come from a query, or from the server's parser";
    else if (self->checks.unproved.reason == NULL && target->method != HAUL_INSERT_PAGES &&
             target->method != HAUL_INSERT_DISCARD)
        unproved.reason = "the rows are not stored in whole pages";
    else if ((unproved = haul_add_partition_checks(&self->checks, target->table, &number)).reason ==
             NULL)
        set_target(self, number, target);
    return unproved;
}

void
haul_prover_judge_target(haul_prover *self, haul_target_table *target)
{
    const haul_after_insert *stage = &target->after_insert;
    haul_check_steps *steps = &target->check_steps;
    haul_unproved unproved;

    if (stage->context->options.routing == NULL &&
        !haul_table_has_row_checks(target->table->ri_RelationDesc))
        return;
    unproved = admit_target(self, target);
    target->takes_proved_rows = unproved.reason == NULL;
    haul_describe_checks(steps, stage->context, target->table, stage->method_rows, unproved);
    if (!target->takes_proved_rows || self->timed_step != NULL)
        return;

    self->timed_step = steps->route;
    self->timed_kind = HAUL_STEP_ROUTE;
    if (self->timed_step == NULL)
    {
        self->timed_step = steps->check != NULL ? steps->check : steps->generate;
        self->timed_kind =
            steps->check == NULL && steps->generate != NULL ? HAUL_STEP_DEFAULT : HAUL_STEP_CHECK;
    }
}

/* ---- Chunks and rows ---- */

/* Returns the step of a column's domain: the core's, or else the server's. */
static haul_step *
domain_step(haul_prover *self, size_t column, bool is_vectorized)
{
    haul_step **step = &self->domain_steps[2 * column + !is_vectorized];
    const char *reason = self->checks.domain_reasons[column];
    Form_pg_attribute attribute;

    if (likely(*step != NULL))
        return *step;
    if (reason == NULL && !is_vectorized)
        reason = "these values break a constraint, or are too large or too unusual for pg_haul";
    attribute = TupleDescAttr(RelationGetDescr(self->checks.compiler.root),
                              (int) self->plan->columns[column].attribute);
    *step = haul_step_for(self->checks.context->options.steps, HAUL_STEP_CHECK,
                          NameStr(attribute->attname),
                          is_vectorized ? HAUL_METHOD_VECTORIZED : HAUL_METHOD_ROW_BY_ROW, reason);
    return *step;
}

haul_step *
haul_prover_domain_step(haul_prover *self, size_t column)
{
    return domain_step(self, column,
                       !self->has_proofs && self->checks.domain_reasons[column] == NULL);
}

void
haul_prover_begin_chunk(haul_prover *self, haul_tuple_chunk *chunk)
{
    const haul_row_checks *early = &self->checks.early;

    self->chunk = chunk;
    self->checked_end = 0;
    self->has_proofs = chunk->checks != NULL || !has_work(early);
    if (chunk->checks == NULL)
        return;
    if (self->timed_step != NULL)
        haul_step_add_time(self->timed_step, chunk->checking_nanoseconds);
    for (size_t i = 0; early->domains != NULL && i < self->plan->setup->column_count; i++)
        if (early->domains[i] != NULL && chunk->rows > chunk->bad_rows)
            domain_step(self, i, /* is_vectorized = */ true)->rows += chunk->rows - chunk->bad_rows;
}

/* Applies the late checks to the unflagged rows from `first` on, as many as the batch holds. */
static void
check_tuples(haul_prover *self, size_t first, size_t end)
{
    const haul_tuple_chunk *chunk = self->chunk;
    size_t attributes = self->checks.compiler.attributes_read;
    haul_timer timer = haul_step_sample(self->timed_step);
    size_t count = 0;
    MemoryContext before;

    for (size_t i = 0; i < attributes; i++)
        if (self->columns[i] == NULL)
            self->columns[i] = palloc(HAUL_EXPRESSION_ROWS * sizeof(haul_cell));
    for (; count < Min(end - first, HAUL_EXPRESSION_ROWS) && chunk->flags[first + count] == 0;
         count++)
        haul_layout_read(&self->checks.late.layout,
                         chunk->tuples.data + chunk->starts[first + count], attributes,
                         self->columns, count);

    before = MemoryContextSwitchTo(self->scratch);
    self->arena = haul_context_arena();
    haul_judge_rows(self->checker, count, chunk->partitions + first);
    MemoryContextSwitchTo(before);
    MemoryContextReset(self->scratch);
    self->checked_end = first + count;
    haul_step_stop(timer);
}

size_t
haul_prover_next_unproved(haul_prover *self, size_t row, size_t end)
{
    const haul_tuple_chunk *chunk = self->chunk;
    bool is_late = self->checks.is_late;

    /* A partition gets its target with its first row, but the root's target exists before that. */
    if (!self->has_proofs || self->target_capacity == 0 || self->checks.context->rows == 0)
        return row;
    for (; row < end && chunk->flags[row] == 0; row++)
    {
        uint32 number;

        if (is_late && row >= self->checked_end)
            check_tuples(self, row, end);
        number = chunk->partitions[row];
        if (number >= self->target_capacity || self->targets[number] == NULL ||
            !self->targets[number]->takes_proved_rows)
            break;
    }
    return row;
}

void
haul_prover_count_doubt(haul_prover *self, const haul_target_table *target)
{
    if (!self->has_proofs || *target->after_insert.rows == 0)
        return;
    if (unlikely(self->doubt_step == NULL))
        self->doubt_step = haul_step_for(
            self->checks.context->options.steps, self->timed_kind,
            RelationGetRelationName(self->checks.compiler.root), HAUL_METHOD_ROW_BY_ROW,
            "these rows need the server for a value or a default, have an extreme value, or were "
            "read before their partition's own key and constraints were known");
    self->doubt_step->rows++;
}
