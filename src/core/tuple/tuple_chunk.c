/*
 * tuple_chunk.c: turns a chunk into tuples, deferred values and flags, a batch at a time.
 *
 * For each batch, add_batch() converts the columns (convert_columns), applies the plan's checks
 * (check_rows), records what is left to the server (deferral.c), and forms the tuples
 * (form_tuples).  All of it runs on any thread.
 */
#include "core/tuple/tuple_chunk.h"

#include <stdlib.h>

#include "core/tuple/chunk_worker.h"

/*
 * Each bad row costs a scan of the batch that it ends.  After this many in one chunk, the rest of
 * the chunk is taken as a single bad row.
 */
#define MOST_BAD_ROWS 256

/*
 * Converters get no more memory once the result has EXPANSION_BYTES plus EXPANSION_FACTOR times its
 * chunk's length.  A few bytes of input can stand for megabytes of char(n) padding; such values are
 * left to the server.
 */
#define EXPANSION_BYTES ((size_t) 2 << 20)
#define EXPANSION_FACTOR 16

void
haul_tuple_chunk_worker_free(haul_tuple_chunk_worker *worker)
{
    if (worker == NULL)
        return;
    haul_batch_free(worker->batch);
    haul_batch_free(worker->unconverted);
    free(worker->checker);
    free(worker->former);
    free(worker);
}

/* Returns working memory for batches of `capacity` rows, or NULL when memory runs out. */
static haul_tuple_chunk_worker *
create_worker(const haul_tuple_chunk_plan *plan, const haul_row_checks *checks, size_t capacity)
{
    size_t columns = plan->setup->column_count;
    haul_tuple_chunk_worker *worker =
        calloc(1, sizeof(*worker) + columns * sizeof(uint16_t) + capacity);
    bool has_domain = false;

    if (worker == NULL)
        return NULL;
    for (size_t column = 0; column < columns; column++)
        has_domain |= plan->columns[column].checked;

    worker->overhead = haul_layout_overhead(&plan->layout);
    worker->longest_value = haul_layout_longest_value(&plan->layout);
    worker->has_null = (uint8_t *) (worker->deferring + columns);
    worker->batch =
        haul_batch_create(columns + (checks != NULL ? checks->generated_count : 0), capacity);
    worker->unconverted = has_domain ? haul_batch_create(columns, capacity) : NULL;
    worker->checks = checks;
    worker->checker = checks != NULL ? malloc(sizeof(haul_row_checker)) : NULL;
    if (worker->batch != NULL)
        worker->former = haul_tuple_former_create(checks != NULL ? &checks->layout : &plan->layout,
                                                  worker->batch);
    if (worker->former == NULL || (has_domain && worker->unconverted == NULL) ||
        (checks != NULL && worker->checker == NULL))
    {
        haul_tuple_chunk_worker_free(worker);
        return NULL;
    }
    if (checks != NULL)
        haul_row_checker_init(worker->checker, checks, worker->batch->cells, worker->batch->arena);
    return worker;
}

void
haul_tuple_chunk_reset(haul_tuple_chunk *result, size_t keep)
{
    result->rows = result->bad_rows = result->flagged = 0;
    haul_buffer_reset(&result->tuples, keep);
    haul_buffer_reset(&result->deferred_values, keep);
    haul_buffer_reset(&result->deferred_text, keep);
}

void
haul_tuple_chunk_free(haul_tuple_chunk *result)
{
    haul_buffer_free(&result->tuples);
    haul_buffer_free(&result->deferred_values);
    haul_buffer_free(&result->deferred_text);
    free(result->starts);
}

/*
 * Makes room for `more` rows in starts, offsets, lines, partitions and flags, which share one
 * allocation.  Returns false when memory runs out.
 */
static bool
make_room_for_rows(haul_tuple_chunk *result, size_t more)
{
    size_t capacity = haul_max(2 * result->capacity, result->rows + more + 1);
    uint32_t *memory;

    if (result->rows + more < result->capacity)
        return true;
    memory = malloc(capacity * (4 * sizeof(uint32_t) + 1));
    if (memory == NULL)
        return false;
    if (result->starts != NULL)
    {
        size_t size = (result->rows + 1) * sizeof(uint32_t);

        memcpy(memory, result->starts, size);
        memcpy(memory + capacity, result->offsets, size);
        memcpy(memory + 2 * capacity, result->lines, size);
        memcpy(memory + 3 * capacity, result->partitions, size);
        memcpy(memory + 4 * capacity, result->flags, result->rows);
        free(result->starts);
    }
    result->starts = memory;
    result->offsets = memory + capacity;
    result->lines = memory + 2 * capacity;
    result->partitions = memory + 3 * capacity;
    result->flags = (uint8_t *) (memory + 4 * capacity);
    result->capacity = capacity;
    return true;
}

/* Adds the lengths of a varlena column's stored values to *sum, and returns the greatest. */
haul_inline size_t
measure_varlenas(const haul_cell *cells, size_t rows, bool all_stored, size_t *sum)
{
    size_t longest = 0;

#pragma GCC unroll 4
    for (size_t row = 0; row < rows; row++)
    {
        size_t length = cells[row].length;

        if (!all_stored)
            length &= -(size_t) (cells[row].state == HAUL_CELL_STORED);
        *sum += length;
        longest = haul_max(longest, length);
    }
    return longest;
}

/* Sets has_null for each row whose cell is not stored.  Returns how many of the cells are NULL. */
static size_t
mark_nulls(const haul_cell *cells, size_t rows, uint8_t *has_null)
{
    size_t nulls = 0;

    for (size_t row = 0; row < rows; row++)
    {
        has_null[row] |= cells[row].state != HAUL_CELL_STORED;
        nulls += cells[row].state == HAUL_CELL_NULL;
    }
    return nulls;
}

/*
 * Tells the former about a varlena attribute's cells, and adds the room that they need to
 * *varlena_bytes.  Returns whether one of them is too long for a packed tuple.
 */
haul_inline bool
expect_varlenas(haul_tuple_chunk_worker *worker, size_t attribute, const haul_cell *cells,
                bool all_stored, size_t *varlena_bytes)
{
    size_t rows = worker->batch->rows;
    size_t sum = 0;
    size_t longest = all_stored ? measure_varlenas(cells, rows, /* all_stored = */ true, &sum)
                                : measure_varlenas(cells, rows, /* all_stored = */ false, &sum);

    *varlena_bytes += haul_min(sum, rows * worker->longest_value);
    haul_tuple_former_expect(worker->former, attribute, longest);
    return longest > worker->longest_value;
}

/* Tests a converted column against its domain if the core can, and says whether all values pass. */
static bool
passes_domain(haul_tuple_chunk_worker *worker, size_t column)
{
    const haul_row_checks *checks = worker->checks;

    return checks != NULL && checks->domains != NULL && checks->domains[column] != NULL &&
           haul_check_domain(worker->checker, column, worker->batch->rows,
                             worker->unconverted->cells[column]);
}

/*
 * Converts the batch, and lists the columns that may have deferred values.  Adds the room that its
 * varlenas need to *varlena_bytes.  Returns whether some tuple may need a null bitmap.
 */
static bool
convert_columns(const haul_tuple_chunk_plan *plan, haul_tuple_chunk_worker *worker,
                size_t *varlena_bytes)
{
    haul_batch *batch = worker->batch;
    size_t rows = batch->rows;
    bool any_left = false;

    worker->deferring_count = 0;
    memset(worker->has_null, 0, rows);
    for (size_t i = 0; i < plan->setup->column_count; i++)
    {
        const haul_tuple_chunk_column *column = &plan->columns[i];
        haul_cell *cells = batch->cells[i];
        bool may_defer;
        size_t left;

        if (column->checked)
            memcpy(worker->unconverted->cells[i], cells, rows * sizeof(haul_cell));
        left = haul_value_parse(&column->codec, plan->setup->columns[i].form, cells, rows,
                                batch->arena);
        may_defer = column->checked && !passes_domain(worker, i);
        if (left > 0)
            may_defer |= mark_nulls(cells, rows, worker->has_null) < left || column->not_null;
        if (plan->layout.attributes[column->attribute].storage >= HAUL_VARLENA)
            may_defer |=
                expect_varlenas(worker, column->attribute, cells, left == 0, varlena_bytes);

        if (may_defer)
            worker->deferring[worker->deferring_count++] = (uint16_t) i;
        any_left |= left > 0 || may_defer;
    }
    return any_left;
}

/*
 * Appends the batch's tuples to the result, and flags those that need toasting.  Returns false when
 * memory runs out.
 */
static bool
form_tuples(const haul_tuple_chunk_plan *plan, const haul_tuple_chunk_worker *worker, bool any_left,
            size_t varlena_bytes, haul_tuple_chunk *result)
{
    size_t rows = worker->batch->rows;
    size_t most = rows * worker->overhead + varlena_bytes;
    uint32_t *starts = result->starts + result->rows;
    size_t longest;

    if (result->tuples.length + most > UINT32_MAX || !haul_buffer_reserve(&result->tuples, most))
        return false;
    starts[0] = (uint32_t) result->tuples.length;
    longest = haul_form_tuples(worker->former, rows, any_left ? worker->has_null : NULL,
                               result->tuples.data, starts);
    result->tuples.length = starts[rows];

    for (size_t row = 0; longest > plan->longest_tuple && row < rows; row++)
        if (haul_packed_tuple_length(result->tuples.data + starts[row]) > plan->longest_tuple)
            haul_flag_row(result, result->rows + row, HAUL_ROW_NEEDS_SERVER);
    return true;
}

/* Adds the time since the last stage ended to *total. */
static void
end_stage(haul_tuple_chunk_worker *worker, int64_t *total)
{
    int64_t now = haul_nanoseconds();

    *total += now - worker->clock;
    worker->clock = now;
}

/*
 * Computes the batch's generated columns, tests its constraints, routes its rows, and flags those
 * that are in doubt.  Adds to *varlena_bytes, and returns whether a generated value is NULL.
 */
static bool
check_rows(haul_tuple_chunk_worker *worker, size_t *varlena_bytes, haul_tuple_chunk *result)
{
    const haul_row_checks *checks = worker->checks;
    size_t rows = worker->batch->rows;
    uint32_t *partitions = result->partitions + result->rows;
    size_t nulls = 0;

    end_stage(worker, &result->converting_nanoseconds);
    haul_judge_rows(worker->checker, rows, partitions);
    for (size_t row = 0; row < rows; row++)
        if (partitions[row] == HAUL_IN_DOUBT)
            haul_flag_row(result, result->rows + row, HAUL_ROW_NEEDS_SERVER);
    for (size_t i = 0; i < checks->generated_count; i++)
    {
        size_t number = checks->generated[i].attribute;
        const haul_tuple_attribute *attribute = &checks->layout.attributes[number];
        const haul_cell *cells = worker->batch->cells[attribute->column];

        nulls += mark_nulls(cells, rows, worker->has_null);
        if (attribute->storage >= HAUL_VARLENA)
            (void) expect_varlenas(worker, number, cells, /* all_stored = */ false, varlena_bytes);
    }
    end_stage(worker, &result->checking_nanoseconds);
    return nulls > 0;
}

/* Adds the rows of the worker's batch, just parsed, to the result. */
static void
add_batch(const haul_tuple_chunk_plan *plan, haul_tuple_chunk_worker *worker,
          haul_tuple_chunk *result)
{
    haul_batch *batch = worker->batch;
    size_t rows = batch->rows;
    size_t used = haul_min(haul_tuple_chunk_bytes(result), worker->most_result_bytes);
    size_t varlena_bytes = 0;
    bool any_left;

    memset(result->flags + result->rows, 0, rows);
    haul_batch_limit(batch, worker->most_result_bytes - used);
    any_left = convert_columns(plan, worker, &varlena_bytes);
    if (worker->checks != NULL && haul_row_checks_give_verdicts(worker->checks))
        any_left |= check_rows(worker, &varlena_bytes, result);
    haul_batch_lift_limit(batch);

    memcpy(result->offsets + result->rows + 1, batch->row_end, rows * sizeof(uint32_t));
    memcpy(result->lines + result->rows + 1, batch->row_line, rows * sizeof(uint32_t));
    if (worker->deferring_count > 0)
        haul_record_deferred(plan, worker, result);

    if (!result->out_of_memory && (!plan->discards || worker->deferring_count > 0))
        result->out_of_memory = !form_tuples(plan, worker, any_left, varlena_bytes, result);
    result->rows += rows;
    end_stage(worker, &result->converting_nanoseconds);
}

/* Adds a bad row, which has no tuple.  The row ends at rest->offset and rest->line. */
static void
add_bad_row(haul_tuple_chunk *result, const haul_chunk *rest)
{
    haul_flag_row(result, result->rows++, HAUL_ROW_UNPARSED);
    result->starts[result->rows] = (uint32_t) result->tuples.length;
    result->offsets[result->rows] = (uint32_t) rest->offset;
    result->lines[result->rows] = rest->line;
}

/* Empties the result and prepares the worker for a chunk.  Returns false when memory runs out. */
static bool
start_chunk(const haul_tuple_chunk_plan *plan, haul_tuple_chunk_worker **worker,
            const haul_chunk *chunk, haul_tuple_chunk *result)
{
    size_t columns = plan->setup->column_count;
    size_t capacity = haul_batch_capacity(columns);

    /* An input that is one short chunk needs only a small batch: few cells take under two bytes. */
    if (chunk->first && chunk->last && plan->walk.reader->cut != NULL)
        capacity = haul_min(capacity, chunk->length / haul_max(2 * columns, 1) + 1);
    result->checks = atomic_load(&plan->checks);
    if (*worker == NULL || (*worker)->checks != result->checks)
    {
        haul_tuple_chunk_worker_free(*worker);
        *worker = create_worker(plan, result->checks, capacity);
    }

    haul_tuple_chunk_reset(result, /* keep = */ SIZE_MAX);
    result->parsing_nanoseconds = result->converting_nanoseconds = result->checking_nanoseconds = 0;
    if (*worker == NULL || !make_room_for_rows(result, (*worker)->batch->capacity + 1))
        return false;
    (*worker)->most_result_bytes = EXPANSION_BYTES + EXPANSION_FACTOR * chunk->length;
    (*worker)->clock = haul_nanoseconds();
    result->starts[0] = 0;
    result->offsets[0] = (uint32_t) chunk->offset;
    result->lines[0] = chunk->line;
    return true;
}

void
haul_tuple_chunk_build(const haul_tuple_chunk_plan *plan, haul_tuple_chunk_worker **worker,
                       const haul_chunk *chunk, haul_tuple_chunk *result)
{
    haul_row_walk walk = plan->walk;

    walk.chunk = *chunk;
    result->out_of_memory = !start_chunk(plan, worker, chunk, result);
    if (walk.chunk.offset < chunk->length && !result->out_of_memory &&
        atomic_load(&plan->leaves_chunks_whole))
    {
        walk.chunk.offset = chunk->length;
        result->bad_rows++;
        add_bad_row(result, &walk.chunk);
    }
    while (walk.chunk.offset < chunk->length && !result->out_of_memory)
    {
        haul_batch *batch = (*worker)->batch;
        bool good = haul_next_rows(&walk, batch, &result->error);

        end_stage(*worker, &result->parsing_nanoseconds);
        if (!make_room_for_rows(result, batch->rows + 1))
        {
            result->out_of_memory = true;
            return;
        }
        if (batch->rows > 0)
            add_batch(plan, *worker, result);
        if (good)
            continue;

        if (++result->bad_rows == MOST_BAD_ROWS || !plan->goes_past_bad_rows)
            walk.chunk.offset = chunk->length;
        add_bad_row(result, &walk.chunk);
    }
    result->line_count = walk.chunk.line;

    /* Resets the arena, or each thread would keep the memory of the last long row that it met. */
    if (*worker != NULL)
        haul_arena_reset((*worker)->batch->arena);
}
