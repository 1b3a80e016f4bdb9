/*
 * pages.c: unloads a heap a page at a time.
 *
 * The server's own scan reads each page and decides which of its tuples are visible, so pruning,
 * hint bits, predicate locks and standbys work as in any scan.  The main thread copies those
 * tuples into a job, with their out-of-line values, and any thread prints them.  Helpers never
 * touch a shared buffer.
 *
 * The copy is made with only a pin, as the server's scan reads them: the visible tuples cannot
 * move, and the parts of their headers that can still change are not used.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

#include "core/write/job.h"
#include "server/compat/copy.h"
#include "server/copy/to/deferred.h"
#include "server/copy/to/fetch.h"
#include "server/copy/to/rows.h"
#include "server/runtime/errors.h"
#include "server/runtime/fault.h"
#include "server/runtime/formats.h"
#include "server/runtime/guard.h"
#include "server/runtime/settings.h"
#include "server/runtime/threads.h"

StaticAssertDecl(offsetof(HeapTupleHeaderData, t_infomask2) == HAUL_TUPLE_ATTRIBUTE_COUNT_AT &&
                     offsetof(HeapTupleHeaderData, t_infomask) == HAUL_TUPLE_FLAGS_AT &&
                     offsetof(HeapTupleHeaderData, t_hoff) == HAUL_TUPLE_DATA_OFFSET_AT &&
                     offsetof(HeapTupleHeaderData, t_bits) == HAUL_TUPLE_NULL_BITS_AT &&
                     HEAP_NATTS_MASK == HAUL_TUPLE_ATTRIBUTE_COUNT_MASK &&
                     HEAP_HASNULL == HAUL_TUPLE_HAS_NULL &&
                     VARTAG_ONDISK == HAUL_TOAST_POINTER_TAG &&
                     VARHDRSZ_EXTERNAL + sizeof(varatt_external) == HAUL_TOAST_POINTER_SIZE,
                 "heap tuples are not laid out as deform.h says");

/* Without helpers, a job this small is still in the processor's cache when it is printed. */
#define LONE_JOB_BYTES ((size_t) 64 << 10)

/* A job keeps its memory for fetched values, unless that is more than this plus four chunks. */
#define KEPT_BYTES ((size_t) 1 << 20)

/* Allocating a full batch would be much of the cost of a tiny table. */
#define ONE_PAGE_BATCH_ROWS 16

/* Below this many jobs, starting a thread costs about what it saves. */
#define FEWEST_SHARED_JOBS 8

/*
 * The longest getmissingattr() value that the core prints.  A longer one could make a job's output
 * huge, so the server prints it, like a value that was not fetched.
 */
#define LONGEST_MISSING_VALUE 256

typedef struct page_source
{
    haul_printer *printer;
    HeapScanDesc scan;
    haul_write_plan plan;
    size_t slack; /* what the deformer may read past a job's bytes */

    /* A page whose values are too long for one job is copied into several. */
    int next_item; /* the first of the page's visible tuples that no job has; 0 between pages */

    haul_fetcher *fetcher; /* this and the step are made for the first TOAST pointer */
    haul_step *toast_step;
    uint64 fetched_bytes; /* of the jobs so far */

    haul_pipeline *pipeline;
    haul_thread_share share;
    haul_write_job *jobs[HAUL_MAX_JOBS];
    haul_write_worker workers[HAUL_MAX_HELPERS + 1];
    bool scanning; /* a job is claimed, and the server is reading pages for it */
} page_source;

bool
haul_scan_has_pages(TableScanDesc scan)
{
    return scan->rs_rd->rd_tableam == GetHeapamTableAmRoutine() &&
           (scan->rs_flags & SO_ALLOW_PAGEMODE) != 0;
}

/* Returns the value of a column in tuples that are older than the column: see getmissingattr(). */
static haul_cell
missing_cell(TupleDesc descriptor, int attnum)
{
    Form_pg_attribute attribute = TupleDescAttr(descriptor, attnum - 1);
    bool is_null;
    Datum value = getmissingattr(descriptor, attnum, &is_null);
    haul_cell cell;

    if (is_null)
        return (haul_cell){.state = HAUL_CELL_NULL};
    if (attribute->attlen == HAUL_VARIABLE_LENGTH &&
        (haul_is_toasted(value) || VARSIZE_ANY(DatumGetPointer(value)) > LONGEST_MISSING_VALUE))
        return (haul_cell){.data = DatumGetPointer(value), .state = HAUL_CELL_TOASTED};

    cell = haul_stored_cell(attribute, value);
    if (!attribute->attbyval)
        cell.data = memcpy(palloc0(cell.length + HAUL_PADDING), cell.data, cell.length);
    return cell;
}

/* Describes the table's attributes to the deformer, up to the last one that is wanted. */
static void
plan_attributes(page_source *source, TupleDesc descriptor)
{
    const haul_printer *printer = source->printer;
    haul_deform_attribute *attributes = palloc(descriptor->natts * sizeof(haul_deform_attribute));
    size_t count = 0;

    for (int i = 0; i < descriptor->natts; i++)
    {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

        attributes[i] =
            (haul_deform_attribute){.length = attribute->attlen,
                                    .alignment = att_align_nominal(1, attribute->attalign),
                                    .by_value = attribute->attbyval,
                                    .column = HAUL_NO_COLUMN};
    }
    for (size_t column = 0; column < printer->setup.column_count; column++)
    {
        int attnum = printer->server[column].attribute->attnum;

        attributes[attnum - 1].column = (int) column;
        attributes[attnum - 1].missing = missing_cell(descriptor, attnum);
        count = Max(count, (size_t) attnum);
    }
    source->plan.attributes = attributes;
    source->plan.attribute_count = count;
    source->slack = haul_deform_slack(attributes, count);
}

/* Describes the work of a job to the core. */
static void
plan(page_source *source)
{
    const haul_printer *printer = source->printer;

    plan_attributes(source, RelationGetDescr(source->scan->rs_base.rs_rd));
    source->plan.setup = &printer->setup;
    source->plan.codecs = printer->codecs;
    source->plan.writer = printer->writer;
    source->plan.state = printer->state;
    source->plan.batch_rows = haul_batch_capacity(printer->setup.column_count);
    if (source->scan->rs_nblocks <= 1 && printer->writer->emit == NULL)
        source->plan.batch_rows = Min(source->plan.batch_rows, ONE_PAGE_BATCH_ROWS);
    source->plan.wants_row_ends = haul_printer_sends_rows(printer);
}

/* Whether the table, with the values fetched so far, is large enough for helpers. */
static bool
is_worth_sharing(const page_source *source)
{
    const uint64 bytes = (uint64) source->scan->rs_nblocks * BLCKSZ + source->fetched_bytes;

    return source->printer->dest.compressor == NULL && bytes > BLCKSZ &&
           bytes >= (uint64) haul_setting.min_bytes &&
           bytes >= (uint64) haul_setting.chunk_bytes * FEWEST_SHARED_JOBS;
}

/* Fetches the out-of-line values of the tuple that the job gets next. */
static void
fetch_values(page_source *source, haul_write_job *job, uint32_t offset)
{
    Relation table = source->scan->rs_base.rs_rd;
    haul_timer timer = haul_step_sample(source->toast_step);
    size_t count;

    if (source->fetcher == NULL)
        source->fetcher = haul_fetcher_create(table, &source->plan);
    count = haul_fetch_values(source->fetcher, job, offset);
    haul_step_stop(timer);
    if (count == 0)
        return;
    if (source->toast_step == NULL)
        source->toast_step =
            haul_step_for(&source->printer->statement->steps, HAUL_STEP_TOAST,
                          RelationGetRelationName(table), HAUL_METHOD_IN_BULK, NULL);
    source->toast_step->rows++;
}

static inline bool
has_external(const char *tuple)
{
    return (haul_read16(tuple + HAUL_TUPLE_FLAGS_AT) & HEAP_HASEXTERNAL) != 0;
}

/*
 * Adds tuples whose offsets are already in place after the job's last, and fetches their values.
 * Stops once the job has `wanted` bytes of those, and returns how many tuples it has added.
 */
static int
add_toasted_tuples(page_source *source, haul_write_job *job, int count, size_t wanted)
{
    int added = 0;

    while (added < count && job->raw_bytes < wanted)
    {
        uint32_t offset = haul_read32(job->tuples.data + job->tuples.length);

        if (has_external(job->bytes.data + offset))
            fetch_values(source, job, offset);
        job->tuples.length += sizeof(offset);
        added++;
    }
    return added;
}

/* Adds the visible tuples of the scan's current page to the job, from next_item on. */
static void
copy_page(page_source *source, haul_write_job *job, size_t wanted)
{
    HeapScanDesc scan = source->scan;
    const Page page = BufferGetPage(scan->rs_cbuf);
    const OffsetNumber *items = scan->rs_vistuples + source->next_item;
    const int count = (int) scan->rs_ntuples - source->next_item;
    const uint32_t lowest = MAXALIGN_DOWN(Min(((PageHeader) page)->pd_upper, BLCKSZ));
    const uint32_t shift = (uint32_t) job->bytes.length - lowest;
    char *bytes = haul_buffer_reserve(&job->bytes, BLCKSZ - lowest + source->slack);
    uint32_t *tuples = (uint32_t *) haul_buffer_reserve(&job->tuples, count * sizeof(uint32_t));
    bool misplaced = false;
    bool toasted = false;

    if (bytes == NULL || tuples == NULL)
        haul_raise_out_of_memory();
    for (int i = 0; i < count; i++)
    {
        uint32_t offset = ItemIdGetOffset(PageGetItemId(page, items[i]));

        misplaced |= offset - lowest >= BLCKSZ - lowest;
        tuples[i] = offset + shift;
    }
    if (misplaced)
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                errmsg("block %u of table \"%s\" has an invalid line pointer", scan->rs_cblock,
                       RelationGetRelationName(scan->rs_base.rs_rd)));
    memmove(bytes, page + lowest, BLCKSZ - lowest); /* a memcpy would be inlined, and slower */
    job->bytes.length += BLCKSZ - lowest;

    if (OidIsValid(scan->rs_base.rs_rd->rd_rel->reltoastrelid))
        for (int i = 0; i < count; i++)
            toasted |= has_external(job->bytes.data + tuples[i]);
    if (!toasted)
        job->tuples.length += count * sizeof(uint32_t);
    source->next_item += toasted ? add_toasted_tuples(source, job, count, wanted) : count;
    if (source->next_item < (int) scan->rs_ntuples)
        return;

    /* The scan has returned and counted the first tuple.  This is its state after the last. */
    scan->rs_cindex = source->next_item - 1;
    haul_count_scanned(scan->rs_base.rs_rd, source->next_item - 1);
    source->next_item = 0;
}

/* Fills and submits a claimed job.  Returns whether the table may have more pages. */
static bool
scan_into(page_source *source, int number)
{
    const size_t chunk_bytes = (size_t) haul_setting.chunk_bytes;
    const size_t wanted =
        source->share.helpers > 0 ? chunk_bytes : Min(chunk_bytes, LONE_JOB_BYTES);
    haul_write_job *job;
    bool more = true;

    if (source->jobs[number] == NULL)
        source->jobs[number] = palloc0(sizeof(haul_write_job));
    job = source->jobs[number];

    source->scanning = true;
    while (haul_write_job_input_bytes(job) < wanted &&
           (more = source->next_item > 0 ||
                   heap_getnext(&source->scan->rs_base, ForwardScanDirection) != NULL))
        copy_page(source, job, wanted);
    if (source->fetcher != NULL)
        haul_fetcher_pause(source->fetcher);
    source->fetched_bytes += job->raw_bytes;
    HAUL_FAULT_POINT("pages_scanned");
    source->scanning = false;
    haul_pipeline_submit(source->pipeline);
    return more;
}

/* The pipeline's work: deforms, prints and encodes a job's tuples, on any thread. */
static void
print_job(void *self, int job, int worker)
{
    page_source *source = self;

    haul_write_job_run(&source->plan, &source->workers[worker], source->jobs[job]);
}

static size_t
measure_job(void *self, int job)
{
    return haul_write_job_bytes(((page_source *) self)->jobs[job]);
}

/*
 * Writes a job's rows, and releases it.  When the server may not be called, this stops at the first
 * value that needs it, and returns false.
 */
static bool
write_job(page_source *source, int number, bool use_server)
{
    haul_printer *printer = source->printer;
    haul_write_job *job = source->jobs[number];

    for (;;)
    {
        haul_step_add_time(printer->step, job->nanoseconds);
        haul_printer_write(printer, &job->output, (uint32_t *) job->row_ends.data, job->rows);
        for (size_t i = 0; i < job->pending_count; i++)
        {
            haul_printer_take(printer, job->pending[i]);
            if (use_server)
                haul_printer_complete(printer, job->pending[i]->rows, job->unfinished);
            if (!haul_printer_flush_printed(printer, job->pending[i]->rows))
                return false;
        }
        if (job->error.kind != HAUL_ERROR_NONE)
            haul_raise(haul_format_error(printer->statement->format, &job->error));
        if (job->next_tuple == haul_write_job_tuples(job))
            break;
        print_job(source, number, 0);
    }
    haul_write_job_reset(job);
    haul_write_job_clear(job, KEPT_BYTES + 4 * (size_t) haul_setting.chunk_bytes);
    haul_pipeline_release(source->pipeline);
    return true;
}

/* Scans pages into jobs and writes the finished jobs, until the table ends. */
static void
scan_and_write(void *self)
{
    page_source *source = self;
    bool more = true;

    for (;;)
    {
        int job = HAUL_NO_JOB;

        CHECK_FOR_INTERRUPTS();
        if (more && is_worth_sharing(source))
            haul_threads_adjust(&source->share, source->pipeline,
                                &source->printer->statement->stats.threads);

        /*
         * Scanning comes before writing, to keep helpers busy.  Without helpers, one job is in use.
         */
        while (more && (job = haul_pipeline_claim(source->pipeline)) != HAUL_NO_JOB)
        {
            more = scan_into(source, job);
            if (source->share.helpers == 0)
                break;
        }
        job = haul_pipeline_collect(source->pipeline, true);
        if (job == HAUL_NO_JOB && !more)
            return;
        if (job >= 0)
            (void) write_job(source, job, true);
    }
}

/* The salvage of haul_printer_run(): if the scan has failed, writes the pages that it had read. */
static void
write_scanned(void *self)
{
    page_source *source = self;
    int job;

    if (!source->scanning)
        return;
    haul_pipeline_submit(source->pipeline);
    while ((job = haul_pipeline_collect(source->pipeline, true)) != HAUL_NO_JOB)
        if (job != HAUL_NOT_YET && !write_job(source, job, false))
            return;
}

static void
run(void *self)
{
    page_source *source = self;

    source->pipeline = haul_pipeline_create(&(haul_pipeline_owner){
        .self = source,
        .work = print_job,
        .measure_job = measure_job,
        .most_bytes = haul_pipeline_budget((size_t) haul_setting.chunk_bytes)});
    if (source->pipeline == NULL)
        haul_raise_out_of_memory();
    haul_printer_run(source->printer, scan_and_write, write_scanned, source);
}

static void
clean_up(void *self)
{
    page_source *source = self;

    haul_pipeline_destroy(source->pipeline);
    haul_threads_leave(&source->share);
    if (source->fetcher != NULL)
        haul_fetcher_free(source->fetcher);
    for (size_t i = 0; i < lengthof(source->jobs); i++)
        if (source->jobs[i] != NULL)
            haul_write_job_free(source->jobs[i]);
    for (size_t i = 0; i < lengthof(source->workers); i++)
        if (source->workers[i].deformer != NULL || source->workers[i].batch != NULL)
            haul_write_worker_free(&source->workers[i]);
}

void
haul_print_pages(haul_printer *printer, TableScanDesc scan)
{
    page_source source = {.printer = printer, .scan = (HeapScanDesc) scan};

    plan(&source);
    haul_run_guarded(run, clean_up, &source);
}
