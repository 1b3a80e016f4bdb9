/*
 * job.c: deforms, prints and encodes a job's tuples, a batch at a time.
 *
 * This does for many rows what the server's CopyOneRowTo() does for one.  A batch that holds a
 * value for the server is left pending in the job, and so is every later one, as the output has to
 * stay in order.  The cells of a pending batch point into the job's tuples.
 */
#include "core/write/job.h"

#include <stdlib.h>

#include "core/toast/varlena.h"

/*
 * A few stored bytes can print as very many.  A job therefore stops early once its result has
 * EXPANSION_BYTES plus EXPANSION_FACTOR times the length of its tuples.  The printed values of one
 * batch get no more memory than that either, and those that do not fit are left to the server.
 */
#define EXPANSION_BYTES ((size_t) 1 << 20)
#define EXPANSION_FACTOR 8

/* Between its uses, a job keeps the memory that an input of at least this length may need. */
#define KEPT_INPUT_BYTES ((size_t) 128 << 10)

/* How large the job's result may grow before the job pauses. */
static size_t
most_result_bytes(const haul_write_job *job)
{
    return EXPANSION_BYTES + EXPANSION_FACTOR * haul_write_job_input_bytes(job);
}

/* Allocates whatever working memory the worker and the job still lack, or sets job->error. */
static bool
allocate_missing(const haul_write_plan *plan, haul_write_worker *worker, haul_write_job *job)
{
    const size_t columns = plan->setup->column_count;

    if (worker->deformer == NULL)
        worker->deformer = haul_deformer_create(plan->batch_rows);

    /* A last column, which no format sees, takes the attributes that are only stepped over. */
    if (worker->batch == NULL)
        worker->batch = haul_batch_create(columns + 1, plan->batch_rows);
    if (job->unfinished == NULL)
        job->unfinished = calloc(columns + 1, sizeof(bool));
    return (worker->deformer != NULL && worker->batch != NULL && job->unfinished != NULL) ||
           haul_fail_memory(&job->error);
}

/* Points a column's cells at the fetched values of the batch that starts at next_tuple. */
static void
use_fetched(const haul_write_job *job, size_t column, haul_cell *cells, size_t rows)
{
    const haul_fetched_value *values = (const haul_fetched_value *) job->fetched.data;
    const size_t count = job->fetched.length / sizeof(*values);

    for (size_t i = job->next_fetched; i < count && values[i].tuple < job->next_tuple + rows; i++)
    {
        const char *varlena = job->fetched_bytes.data + values[i].varlena;

        if ((size_t) values[i].column != column)
            continue;
        cells[values[i].tuple - job->next_tuple] =
            haul_varlena_is_compressed(varlena)
                ? (haul_cell){.data = varlena, .state = HAUL_CELL_TOASTED}
                : (haul_cell){.data = varlena + sizeof(uint32_t),
                              .length = (haul_read32(varlena) >> 2) - (uint32_t) sizeof(uint32_t),
                              .state = HAUL_CELL_STORED};
    }
}

/*
 * Decompresses a column's cells, and returns whether any is still toasted or corrupt.  A missing
 * value is the server's own, and has no padding.
 */
static bool
decompress_cells(const haul_deform_attribute *attribute, haul_cell *cells, size_t rows,
                 haul_arena *arena)
{
    bool unreadable = false;

    for (haul_cell *cell = cells; cell < cells + rows; cell++)
        if (cell->state > HAUL_CELL_STORED)
            unreadable |= cell->state != HAUL_CELL_TOASTED ||
                          cell->data == attribute->missing.data ||
                          !haul_varlena_is_compressed(cell->data) ||
                          !haul_toast_decompress(cell->data, arena, cell);
    return unreadable;
}

/* Moves next_tuple and next_fetched past a batch. */
static void
pass_batch(haul_write_job *job, size_t rows)
{
    const haul_fetched_value *values = (const haul_fetched_value *) job->fetched.data;

    job->next_tuple += rows;
    while (job->next_fetched < job->fetched.length / sizeof(*values) &&
           values[job->next_fetched].tuple < job->next_tuple)
        job->next_fetched++;
}

/*
 * Fills the worker's batch with the job's next tuples, and advances job->next_tuple.  Returns
 * whether every cell is printed, and sets job->unfinished for each column in which one is not.
 */
static bool
print_batch(const haul_write_plan *plan, haul_write_worker *worker, haul_write_job *job)
{
    const haul_setup *setup = plan->setup;
    haul_batch *batch = worker->batch;
    bool finished = true;

    haul_arena_reset(batch->arena);
    batch->rows = haul_min(haul_write_job_tuples(job) - job->next_tuple, batch->capacity);
    haul_deform_begin(worker->deformer, &job->bytes,
                      (const uint32_t *) job->tuples.data + job->next_tuple, batch->rows);

    haul_batch_limit(batch, most_result_bytes(job));
    for (size_t i = 0; i < plan->attribute_count; i++)
    {
        const haul_deform_attribute *attribute = &plan->attributes[i];
        const bool wanted = attribute->column != HAUL_NO_COLUMN;
        const size_t column = wanted ? (size_t) attribute->column : setup->column_count;
        bool unfinished = haul_deform_next(worker->deformer, attribute, batch->cells[column]);

        if (!wanted)
            continue;
        if (unfinished)
        {
            use_fetched(job, column, batch->cells[column], batch->rows);
            unfinished =
                decompress_cells(attribute, batch->cells[column], batch->rows, batch->arena);
        }
        unfinished |= haul_value_print(&plan->codecs[column], setup->columns[column].form,
                                       batch->cells[column], batch->rows, batch->arena) > 0;
        job->unfinished[column] |= unfinished;
        finished &= !unfinished;
    }
    haul_batch_lift_limit(batch);
    pass_batch(job, batch->rows);
    return finished;
}

/* Appends a printed batch to the job's output.  A failure leaves the output as it was. */
static bool
encode_batch(const haul_write_plan *plan, haul_batch *batch, haul_write_job *job)
{
    size_t length = job->output.length;

    if (plan->writer->encode(plan->state, batch, &job->output, &job->error) &&
        (!plan->wants_row_ends ||
         haul_buffer_append(&job->row_ends, batch->row_end, batch->rows * sizeof(uint32_t)) ||
         haul_fail_memory(&job->error)))
    {
        job->rows += batch->rows;
        return true;
    }
    job->output.length = length;
    return false;
}

/*
 * Moves the worker's batch into the job.  The worker gets the batch that was in that place of the
 * job before, if there was one, so batches are allocated only once.
 */
static void
leave_pending(haul_write_worker *worker, haul_write_job *job)
{
    haul_batch *spare = job->pending[job->pending_count];

    job->pending_bytes += haul_arena_bytes(worker->batch->arena);
    job->pending[job->pending_count++] = worker->batch;
    worker->batch = spare;
}

void
haul_write_job_reset(haul_write_job *job)
{
    size_t keep =
        EXPANSION_BYTES + EXPANSION_FACTOR * haul_max(job->bytes.length, KEPT_INPUT_BYTES);

    haul_buffer_reset(&job->output, keep);
    for (size_t i = 0; job->pending_bytes > keep / 2 && i < job->pending_count; i++)
        haul_arena_free(job->pending[i]->arena);
    job->row_ends.length = 0;
    job->rows = 0;
    job->pending_count = 0;
    job->pending_bytes = 0;
    job->error.kind = HAUL_ERROR_NONE;
}

void
haul_write_job_clear(haul_write_job *job, size_t keep)
{
    haul_buffer_reset(&job->fetched_bytes, keep);
    job->bytes.length = job->tuples.length = job->fetched.length = 0;
    job->raw_bytes = 0;
    job->next_tuple = job->next_fetched = 0;
}

void
haul_write_job_run(const haul_write_plan *plan, haul_write_worker *worker, haul_write_job *job)
{
    int64_t started = haul_nanoseconds();

    haul_write_job_reset(job);
    if (job->unfinished != NULL)
        memset(job->unfinished, false, plan->setup->column_count * sizeof(bool));

    /* Takes batches until the tuples run out, the result is large enough, or one fails. */
    while (job->next_tuple < haul_write_job_tuples(job) && job->pending_count < HAUL_MOST_PENDING &&
           job->output.length + job->pending_bytes < most_result_bytes(job) &&
           allocate_missing(plan, worker, job))
    {
        if (!print_batch(plan, worker, job) || job->pending_count > 0)
            leave_pending(worker, job);
        else if (!encode_batch(plan, worker->batch, job))
            break;
    }
    job->nanoseconds = haul_nanoseconds() - started;
}

void
haul_write_job_free(haul_write_job *job)
{
    haul_buffer_free(&job->bytes);
    haul_buffer_free(&job->tuples);
    haul_buffer_free(&job->fetched);
    haul_buffer_free(&job->fetched_bytes);
    haul_buffer_free(&job->output);
    haul_buffer_free(&job->row_ends);
    for (size_t i = 0; i < HAUL_MOST_PENDING; i++)
        haul_batch_free(job->pending[i]);
    free(job->unfinished);
}

void
haul_write_worker_free(haul_write_worker *worker)
{
    free(worker->deformer);
    haul_batch_free(worker->batch);
}
