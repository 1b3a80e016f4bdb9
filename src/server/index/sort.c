/*
 * sort.c: the tasks that form and sort entries.
 *
 * The tasks are kept in a ring.  One is collected only when its place or its memory is needed, or
 * when all are, and never because it happens to be finished.  So the moments at which memory is
 * full, and the shape of the index, do not depend on how fast the helpers are.
 */
#include "postgres.h"

#include "server/index/sort.h"
#include "server/runtime/errors.h"

/* Enough for the main thread to go on while a helper serves the pipeline, or a longer task. */
#define RING_TASKS 8

/* The runs that the ring's tasks make may take this share of the budget, or this much if more. */
#define RING_SHARE 4
#define SMALLEST_RING_BYTES ((Size) 2 << 20)

typedef struct sort_output
{
    haul_index_batch *batch;
    haul_entry_run *run; /* NULL until it is made, and if memory ran out */
    int64 nanoseconds;
} sort_output;

typedef struct sort_task
{
    haul_task task;
    haul_entry_pool *pool;
    haul_buffer entries;   /* the input, if it has a length; and otherwise: */
    haul_stored_rows rows; /* which lie in `copy` */
    haul_buffer copy;
    sort_output *outputs; /* one for each step */
    int capacity;
    int count;
    int done;
    Size run_bytes; /* what its runs are expected to take */
} sort_task;

struct haul_sort_tasks
{
    uint64 started;
    uint64 collected;
    Size run_bytes; /* the sum for the tasks that are not collected */
    sort_task ring[RING_TASKS];
};

/* The task's step: makes one batch's run, on any thread. */
static bool
make_run(haul_task *task, int worker)
{
    sort_task *self = (sort_task *) task;
    sort_output *output = &self->outputs[self->done];
    haul_index_worker *memory = &self->pool->workers[worker];
    int64 started = haul_nanoseconds();

    memory->entries.length = 0;
    if (self->entries.length > 0)
    {
        output->run = haul_sort_entries(&output->batch->order, &self->entries, &memory->items);
        haul_buffer_free(&self->entries);
    }
    else if (haul_form_entries(output->batch->former, self->rows, &memory->entries))
        output->run = haul_sort_entries(&output->batch->order, &memory->entries, &memory->items);
    output->nanoseconds = haul_helper_time(started, worker);
    return ++self->done == self->count;
}

/* Waits for the oldest task, and gives its runs to their batches. */
static void
collect_oldest(haul_entry_pool *pool)
{
    sort_task *oldest = &pool->sorts->ring[pool->sorts->collected % RING_TASKS];

    haul_await_index_task(pool, &oldest->task);
    for (sort_output *output = oldest->outputs; output < oldest->outputs + oldest->count; output++)
    {
        haul_index_batch *batch = output->batch;

        if (output->run == NULL)
            haul_raise_out_of_memory();
        *(batch->runs == NULL ? &batch->runs : &batch->last_run->next) = output->run;
        batch->last_run = output->run;
        batch->run_bytes += output->run->length;
        pool->held_bytes += output->run->length;
        output->run = NULL;
        haul_step_add_time(batch->step, output->nanoseconds);
    }
    pool->sorts->run_bytes -= oldest->run_bytes;
    pool->sorts->collected++;
}

/* Whether the ring can take a task whose runs are that long.  An empty ring takes any. */
static bool
has_room(const haul_entry_pool *pool, Size run_bytes)
{
    uint64 tasks = pool->sorts->started - pool->sorts->collected;
    Size allowed = Max(pool->budget / RING_SHARE, SMALLEST_RING_BYTES);

    return tasks == 0 || (tasks < RING_TASKS && pool->sorts->run_bytes + run_bytes <= allowed);
}

/* Takes the ring's next task, for that many runs of about that length in all. */
static sort_task *
next_task(haul_entry_pool *pool, int outputs, Size run_bytes)
{
    sort_task *next;

    if (pool->sorts == NULL)
        pool->sorts = MemoryContextAllocZero(pool->bulk, sizeof(*pool->sorts));
    while (!has_room(pool, run_bytes))
        collect_oldest(pool);
    next = &pool->sorts->ring[pool->sorts->started++ % RING_TASKS];
    next->task.step = make_run;
    next->pool = pool;
    next->count = next->done = 0;
    next->run_bytes = run_bytes;
    pool->sorts->run_bytes += run_bytes;
    if (next->capacity < outputs)
    {
        next->outputs = MemoryContextAlloc(pool->bulk, outputs * sizeof(sort_output));
        next->capacity = outputs;
    }
    return next;
}

/* Copies the rows into the task, since the caller's last only for the call. */
static void
copy_rows(sort_task *task, haul_stored_rows rows)
{
    size_t count = rows.tuples.count;
    uint32 first = rows.tuples.starts[0];
    size_t bytes = rows.tuples.starts[count] - first;
    uint64_t *lines = (uint64_t *) haul_buffer_reserve(
        &task->copy, (count + 1) * (sizeof(uint64) + sizeof(uint32) + sizeof(haul_tid)) + bytes);
    uint32 *starts;
    haul_tid *tids;

    if (lines == NULL)
        haul_raise_out_of_memory();
    starts = (uint32 *) (lines + count);
    tids = (haul_tid *) (starts + count + 1);
    memcpy(lines, rows.lines, count * sizeof(uint64));
    for (size_t i = 0; i <= count; i++)
        starts[i] = rows.tuples.starts[i] - first;
    memcpy(tids, rows.tids, count * sizeof(haul_tid));
    memcpy(tids + count, rows.tuples.bytes + first, bytes);
    task->rows = (haul_stored_rows){{(const char *) (tids + count), starts, count}, tids, lines};
}

/* About the most that an index's entries for these rows can take. */
static Size
estimate_run(const haul_entry_former *former, haul_tuple_run tuples)
{
    Size entry = sizeof(haul_index_entry);

    for (int i = 0; i < former->column_count; i++)
        entry += Max(former->order->columns[i].shape.length, 0);
    return tuples.count * MAXALIGN(entry) +
           (former->has_varlena ? tuples.starts[tuples.count] - tuples.starts[0] : 0);
}

void
haul_sort_rows(haul_entry_pool *pool, List *batches, haul_stored_rows rows)
{
    Size run_bytes = 0;
    sort_task *task;
    ListCell *cell;

    /* Earlier entries go first, so that the order of the runs shows whether the keys ascend. */
    foreach(cell, batches)
    {
        haul_index_batch *batch = lfirst(cell);

        haul_sort_unsorted(batch);
        run_bytes += estimate_run(batch->former, rows.tuples);
    }
    task = next_task(pool, list_length(batches), run_bytes);
    foreach(cell, batches)
    {
        Assert(!((haul_index_batch *) lfirst(cell))->needs_server);
        task->outputs[task->count++] = (sort_output){lfirst(cell)};
    }
    copy_rows(task, rows);
    haul_start_index_task(pool, &task->task, /* for_helpers = */ true);
}

void
haul_sort_unsorted(haul_index_batch *batch)
{
    Size bytes = batch->unsorted.length;
    sort_task *task;

    if (bytes == 0)
        return;
    task = next_task(batch->pool, /* outputs = */ 1, bytes);
    task->outputs[task->count++] = (sort_output){batch};
    task->entries = batch->unsorted;
    batch->pool->held_bytes -= batch->unsorted.capacity;
    batch->unsorted = (haul_buffer){0};
    haul_start_index_task(batch->pool, &task->task,
                          !batch->needs_server && bytes >= HAUL_SMALLEST_TASK_BYTES);
}

void
haul_sort_finish(haul_entry_pool *pool)
{
    while (pool->sorts != NULL && pool->sorts->collected < pool->sorts->started)
        collect_oldest(pool);
}

void
haul_sort_release(haul_entry_pool *pool)
{
    for (int i = 0; pool->sorts != NULL && i < RING_TASKS; i++)
    {
        sort_task *task = &pool->sorts->ring[i];

        haul_buffer_free(&task->entries);
        haul_buffer_free(&task->copy);
        for (int output = 0; output < task->count; output++)
            haul_free_runs(task->outputs[output].run);
    }
    pool->sorts = NULL;
}
