/*
 * row_checks.c: takes a batch through a table's compiled expressions, in windows of as many rows as
 * the evaluator holds.  All of it runs on any thread.
 */
#include "core/expression/row_checks.h"

#include <math.h>

/* Some of the rows of one window. */
typedef struct row_list
{
    size_t count;
    uint16_t rows[HAUL_EXPRESSION_ROWS];
} row_list;

void
haul_row_checker_init(haul_row_checker *self, const haul_row_checks *checks,
                      haul_cell *const *columns, haul_arena *arena)
{
    self->checks = checks;
    self->longest_value = haul_layout_longest_value(&checks->layout);
    memset(self->buckets, 0, sizeof(self->buckets));
    self->used_count = 0;
    self->evaluator.columns = columns;
    self->evaluator.settings = checks->settings;
    self->evaluator.arena = arena;
}

/* Lists the window that starts at row `first` of a batch of `rows`. */
static void
list_window(row_list *list, size_t first, size_t rows)
{
    haul_assert(rows < UINT16_MAX);
    list->count = haul_min(rows - first, HAUL_EXPRESSION_ROWS);
    for (size_t i = 0; i < HAUL_EXPRESSION_ROWS; i++)
        list->rows[i] = (uint16_t) (first + i);
}

static const haul_cell *
evaluate_for(haul_row_checker *self, const haul_expression *tree, const row_list *list)
{
    return haul_evaluate(&self->evaluator, tree, list->rows, list->count);
}

/* Whether a constraint's result is true or NULL.  Compare ExecCheck(). */
haul_inline bool
passes(const haul_cell *result)
{
    return result->state == HAUL_CELL_STORED ? result->word != 0 : result->state == HAUL_CELL_NULL;
}

bool
haul_check_domain(haul_row_checker *self, size_t column, size_t rows, haul_cell *marks)
{
    bool all_pass = true;
    row_list list;

    for (size_t first = 0; first < rows; first += HAUL_EXPRESSION_ROWS)
    {
        const haul_cell *results;

        list_window(&list, first, rows);
        results = evaluate_for(self, self->checks->domains[column], &list);
        for (size_t i = 0; i < list.count; i++)
        {
            if (passes(&results[i]))
                marks[first + i].state = HAUL_CELL_STORED;
            else
                all_pass = false;
        }
    }
    return all_pass;
}

/* ---- Generated columns ---- */

/*
 * Turns an operand that has a value into the attribute's stored cell.  Returns false for a value
 * that is too long for the tuple former, or a real NaN, whose bits a double does not keep.
 */
static bool
to_stored_cell(const haul_row_checker *self, const haul_generated_column *column, haul_cell *cell)
{
    if (column->value->type == HAUL_TYPE_FLOAT4)
    {
        float narrow = (float) cell->real;

        memcpy(&cell->word, &narrow, sizeof(narrow));
        return !isnan(narrow);
    }
    return self->checks->layout.attributes[column->attribute].storage < HAUL_VARLENA ||
           cell->length <= self->longest_value;
}

static void
generate_column(haul_row_checker *self, const haul_generated_column *column, const row_list *list,
                uint32_t *partitions)
{
    haul_cell *cells =
        self->evaluator.columns[self->checks->layout.attributes[column->attribute].column];
    const haul_cell *values = evaluate_for(self, column->value, list);

    for (size_t i = 0; i < list->count; i++)
    {
        haul_cell *cell = &cells[list->rows[i]];

        *cell = values[i];
        if (cell->state == HAUL_CELL_NULL ||
            (cell->state == HAUL_CELL_STORED && to_stored_cell(self, column, cell)))
            continue;
        cell->state = HAUL_CELL_NULL;
        partitions[list->rows[i]] = HAUL_IN_DOUBT;
    }
}

/* ---- Routing ---- */

/* Puts a row on the list for the level that it has to pass next. */
static void
await_level(haul_row_checker *self, size_t row, const haul_partition_level *level)
{
    size_t bucket = level->first % HAUL_LEVEL_BUCKETS;

    if (self->buckets[bucket] == 0)
        self->used_buckets[self->used_count++] = (uint16_t) bucket;
    self->levels[row % HAUL_EXPRESSION_ROWS] = level;
    self->next[row % HAUL_EXPRESSION_ROWS] = self->buckets[bucket];
    self->buckets[bucket] = (uint16_t) (row + 1);
}

/* Takes the listed rows through one level, unless they are in doubt already. */
static void
pass_level(haul_row_checker *self, const haul_partition_level *level, const row_list *list,
           uint32_t *partitions)
{
    const haul_cell *choices = evaluate_for(self, level->choice, list);

    for (size_t i = 0; i < list->count; i++)
    {
        size_t row = list->rows[i];
        const haul_partition_level *below;
        int index = -1;

        if (choices[i].state == HAUL_CELL_STORED)
            index = level->indexes[choices[i].word];
        else if (choices[i].state == HAUL_CELL_NULL)
            index = level->null_index;
        if (index < 0 || partitions[row] == HAUL_IN_DOUBT)
        {
            partitions[row] = HAUL_IN_DOUBT;
            continue;
        }
        partitions[row] = level->first + (uint32_t) index;
        below = atomic_load_explicit(&level->below[index], memory_order_acquire);
        if (below != NULL)
            await_level(self, row, below);
    }
}

/*
 * Empties a bucket, lists those of its rows that wait for the same level as the first, and returns
 * that level.  Any other rows go back.
 */
static const haul_partition_level *
take_waiting_rows(haul_row_checker *self, row_list *list)
{
    uint16_t *bucket = &self->buckets[self->used_buckets[--self->used_count]];
    size_t link = *bucket;
    const haul_partition_level *level = self->levels[(link - 1) % HAUL_EXPRESSION_ROWS];

    *bucket = 0;
    list->count = 0;
    while (link != 0)
    {
        size_t row = link - 1;
        const haul_partition_level *awaited = self->levels[row % HAUL_EXPRESSION_ROWS];

        link = self->next[row % HAUL_EXPRESSION_ROWS];
        if (awaited == level)
            list->rows[list->count++] = (uint16_t) row;
        else
            await_level(self, row, awaited);
    }
    return level;
}

/* Routes the listed rows down all the levels that there are so far.  Overwrites the list. */
static void
route_rows(haul_row_checker *self, row_list *list, uint32_t *partitions)
{
    pass_level(self, self->checks->partitions, list, partitions);
    while (self->used_count > 0)
        pass_level(self, take_waiting_rows(self, list), list, partitions);
}

/* ---- Whole rows ---- */

static void
test_condition(haul_row_checker *self, const row_list *list, uint32_t *partitions)
{
    const haul_cell *results = evaluate_for(self, self->checks->condition, list);

    for (size_t i = 0; i < list->count; i++)
        if (!passes(&results[i]))
            partitions[list->rows[i]] = HAUL_IN_DOUBT;
}

void
haul_judge_rows(haul_row_checker *self, size_t rows, uint32_t *partitions)
{
    const haul_row_checks *checks = self->checks;
    row_list list;

    memset(partitions, 0, rows * sizeof(*partitions));
    for (size_t first = 0; first < rows; first += HAUL_EXPRESSION_ROWS)
    {
        list_window(&list, first, rows);
        for (size_t i = 0; i < checks->generated_count; i++)
            generate_column(self, &checks->generated[i], &list, partitions);
        if (checks->condition != NULL)
            test_condition(self, &list, partitions);
        if (checks->partitions != NULL)
            route_rows(self, &list, partitions);
    }
}
