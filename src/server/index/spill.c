/*
 * spill.c: the tasks that merge runs into the temporary file.
 *
 * An index that gets all its entries in one ascending pass is written once, left to right.  All of
 * a statement's batches share one file, which the transaction removes on failure.  The helpers'
 * writes are not held to temp_file_limit, which is why that setting rules the file out.
 */
#include "postgres.h"

#include <unistd.h>

#include "core/index/merge.h"
#include "server/index/spill.h"
#include "server/runtime/errors.h"
#include "server/runtime/fault.h"

/* What one step merges and writes. */
#define STEP_BYTES ((Size) 256 << 10)

/* The buffers for reading runs share this part of the budget.  Each has a page at least. */
#define BUFFERS_SHARE 8
#define LARGEST_BUFFER ((Size) 128 << 10)
#define FEWEST_RUNS 8

typedef struct haul_spill_task
{
    haul_task task;
    haul_entry_pool *pool;
    const haul_key_order *order;
    haul_entry_run *runs;
    haul_run_merge *merge;
    haul_entry_run *output;
    size_t written;
    bool has_duplicate;
    int error; /* an errno */
    int64 nanoseconds;
} haul_spill_task;

bool
haul_spill_has_room(const haul_index_batch *batch)
{
    return (Size) batch->spilled_count <
           Max(batch->pool->budget / BUFFERS_SHARE / BLCKSZ, FEWEST_RUNS);
}

Size
haul_spill_buffer_bytes(const haul_index_batch *batch)
{
    Size share = batch->pool->budget / BUFFERS_SHARE / Max(batch->spilled_count, 1);

    return Max(Min(share, LARGEST_BUFFER) / BLCKSZ, 1) * BLCKSZ;
}

/* Appends bytes to the task's run in the file, and returns 0 or an errno. */
static int
write_bytes(haul_spill_task *self, const char *bytes, size_t length)
{
    while (length > 0)
    {
        ssize_t done = pwrite(self->pool->spill.descriptor, bytes, length,
                              self->output->file_offset + (off_t) self->written);

        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return done == 0 ? ENOSPC : errno;
        bytes += done;
        length -= done;
        self->written += done;
    }
    return 0;
}

static void
free_input(haul_spill_task *self)
{
    haul_run_merge_free(self->merge);
    haul_free_runs(self->runs);
    self->merge = NULL;
    self->runs = NULL;
}

/* The task's step, on any thread. */
static bool
write_more(haul_task *task, int worker)
{
    haul_spill_task *self = (haul_spill_task *) task;
    haul_buffer *buffer = &self->pool->workers[worker].entries;
    int64 started = haul_nanoseconds();
    size_t length;
    bool finished;

    buffer->length = 0;
    if (haul_buffer_reserve(buffer, STEP_BYTES) == NULL)
    {
        self->error = ENOMEM;
        return true;
    }
    length = haul_run_merge_take(self->merge, buffer->data, STEP_BYTES);
    haul_assert(length > 0);
    self->has_duplicate |= haul_entries_have_duplicate(self->order, buffer->data, length);
    self->error = write_bytes(self, buffer->data, length);
    finished = self->error != 0 || self->written == self->output->length;
    if (finished)
        free_input(self);
    self->nanoseconds += haul_helper_time(started, worker);
    return finished;
}

void
haul_spill_start(haul_index_batch *batch)
{
    haul_entry_pool *pool = batch->pool;
    Size bytes = batch->run_bytes;
    haul_spill_task *self;

    Assert(batch->spill == NULL && bytes > 0);
    haul_shared_file_open(&pool->spill);
    batch->spill = self = MemoryContextAlloc(pool->bulk, sizeof(*self));
    *self =
        (haul_spill_task){{write_more, .in_background = true}, pool, &batch->order, batch->runs};
    batch->runs = NULL;
    batch->run_bytes = 0;
    pool->held_bytes -= bytes;
    pool->spilling_bytes += bytes;

    self->merge = haul_run_merge_create(self->order, self->runs, /* in_file = */ NULL, -1, 0);
    self->output = malloc(sizeof(haul_entry_run));
    if (self->merge == NULL || self->output == NULL)
        haul_raise_out_of_memory();
    *self->output = (haul_entry_run){.length = bytes, .file_offset = pool->spill.length};
    pool->spill.length += (int64) bytes;
    haul_start_index_task(pool, &self->task,
                          !batch->needs_server && bytes >= HAUL_SMALLEST_TASK_BYTES);
}

void
haul_spill_finish(haul_index_batch *batch)
{
    haul_entry_pool *pool = batch->pool;
    haul_spill_task *self = batch->spill;

    if (self == NULL)
        return;
    haul_await_index_task(pool, &self->task);
    if (self->error == ENOMEM)
        haul_raise_out_of_memory();
    errno = self->error;
    if (self->error != 0)
        ereport(ERROR, (errcode_for_file_access(), errmsg("could not write to file \"%s\": %m",
                                                          FilePathName(pool->spill.file))));

    self->output->next = batch->spilled_runs;
    batch->spilled_runs = self->output;
    batch->spilled_count++;
    batch->spilled_bytes += self->written;
    batch->spill = NULL;
    pool->spilling_bytes -= self->written;
    pool->has_duplicate |= self->has_duplicate;
    haul_step_add_time(batch->step, self->nanoseconds);
    pfree(self);
    HAUL_FAULT_POINT("run_spilled");
}

void
haul_spill_release(haul_index_batch *batch)
{
    if (batch->spill == NULL)
        return;
    free_input(batch->spill);
    free(batch->spill->output);
    batch->spill = NULL;
}
