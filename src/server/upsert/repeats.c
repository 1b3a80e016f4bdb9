/*
 * repeats.c: keeps each batch's keys as a sorted run, and merges the runs to find equal keys.
 *
 * Runs stay in memory while they are few, and then go to a temporary file as they are.  An input
 * whose keys only rise needs no merge.  The numbers of the rows that the merge finds are put in
 * input order by the server's tuplesort.
 */
#include "postgres.h"

#include "catalog/pg_operator_d.h"
#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "utils/wait_event.h"

#include "core/index/merge.h"
#include "server/compat/upsert.h"
#include "server/runtime/guard.h"
#include "server/runtime/shared_file.h"
#include "server/upsert/repeats.h"
#include "server/upsert/row.h"

/* The runs in memory may take this part of maintenance_work_mem, and the sort as much. */
#define MEMORY_SHARE 4

/* The merge reads each run, and gives out entries, in pieces of this size.  Any entry fits. */
#define PIECE_BYTES (2 * (HAUL_INDEX_SIZE + 1))

/* What is sorted for a row: its number, and then a bit that is set if the row is replaced. */
#define NOTE_OF(number, is_replaced) ((int64) ((number) << 1 | (is_replaced)))

struct haul_repeats
{
    haul_guarded_resource resource;
    MemoryContext memory;
    const haul_key_order *order;
    haul_buffer workspace;
    bool may_repeat; /* a key repeats within a run, or two runs overlap */

    haul_entry_run *runs; /* in memory, in the order of their arrival */
    haul_entry_run *last_run;
    Size run_bytes;
    haul_entry_run *filed_runs; /* the latest first, and from palloc() */
    bool continues_filed;       /* the first run in memory goes on where that one ends */
    haul_shared_file file;
    haul_run_merge *merge;

    Tuplesortstate *notes; /* NULL if no key repeats */
    int64 note;            /* the one that was read last */
};

static void
release(void *argument)
{
    haul_repeats *self = argument;

    haul_run_merge_free(self->merge);
    haul_free_runs(self->runs);
    haul_buffer_free(&self->workspace);
    haul_shared_file_release(&self->file);
}

haul_repeats *
haul_repeats_create(const haul_key_order *order)
{
    haul_repeats *self = palloc(sizeof(*self));

    *self = (haul_repeats){{release, self}, CurrentMemoryContext, order};
    haul_guard_resource(&self->resource);
    return self;
}

/* Compares the last key of one run with the first of another. */
static int
compare_ends(const haul_repeats *self, const haul_entry_run *a, const haul_entry_run *b)
{
    return haul_compare_entry_keys(self->order, haul_run_last(a), haul_run_first(b));
}

/* Moves the oldest run to the file, where FileWrite() holds it to temp_file_limit. */
static void
file_first_run(haul_repeats *self)
{
    haul_shared_file *file = &self->file;
    haul_entry_run *run = self->runs;

    haul_shared_file_open(file);
    if (!self->continues_filed)
    {
        haul_entry_run *filed = MemoryContextAlloc(self->memory, sizeof(*filed));

        *filed = (haul_entry_run){.next = self->filed_runs, .file_offset = file->length};
        self->filed_runs = filed;
    }
    if (FileWrite(file->file, run->entries, (int) run->length, file->length,
                  WAIT_EVENT_BUFFILE_WRITE) != (int) run->length)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not write to file \"%s\": %m", FilePathName(file->file)));
    file->length += (int64) run->length;
    self->filed_runs->length += run->length;
    self->continues_filed = compare_ends(self, run, run->next) <= 0;
    self->run_bytes -= run->length;
    self->runs = run->next;
    free(run);
}

haul_sorted_keys
haul_repeats_add(haul_repeats *self, const haul_buffer *entries)
{
    haul_entry_run *before = self->last_run;
    haul_entry_run *run = haul_sort_entries(self->order, entries, &self->workspace);
    bool has_repeats;
    int order;

    if (run == NULL)
        haul_raise_out_of_memory();
    *(before != NULL ? &before->next : &self->runs) = self->last_run = run;
    self->run_bytes += run->length;
    has_repeats = haul_entries_have_duplicate(self->order, run->entries, run->length);
    order = before != NULL ? compare_ends(self, before, run) : -1;
    self->may_repeat |= has_repeats || order >= 0;
    while (self->runs != run && self->run_bytes > (Size) maintenance_work_mem * 1024 / MEMORY_SHARE)
        file_first_run(self);
    return (haul_sorted_keys){run, has_repeats, run->arrived_sorted && order <= 0};
}

static void
add_note(haul_repeats *self, int64 note)
{
    if (self->notes == NULL)
        self->notes = tuplesort_begin_datum(INT8OID, Int8LessOperator, InvalidOid, false,
                                            maintenance_work_mem / MEMORY_SHARE, NULL,
                                            TUPLESORT_RANDOMACCESS);
    tuplesort_putdatum(self->notes, Int64GetDatum(note), false);
}

/* Notes each row whose key repeats.  The merge gives equal keys in the order of their rows. */
static uint64
merge_runs(haul_repeats *self)
{
    char *pieces[] = {palloc(PIECE_BYTES), palloc(PIECE_BYTES)};
    const haul_index_entry *before = NULL; /* it may lie in the other piece */
    bool before_replaces = false;
    uint64 replaced = 0;
    size_t length;

    for (int turn = 0; (length = haul_run_merge_take(self->merge, pieces[turn], PIECE_BYTES)) > 0;
         turn = !turn)
    {
        CHECK_FOR_INTERRUPTS();
        for (size_t at = 0; at < length; at += haul_entry_size(before))
        {
            const haul_index_entry *entry = (const haul_index_entry *) (pieces[turn] + at);
            bool repeats = before != NULL && haul_entry_repeats(self->order, before, entry);

            if (repeats || before_replaces)
                add_note(self, NOTE_OF(before->line, repeats));
            replaced += repeats;
            before_replaces = repeats;
            before = entry;
        }
    }
    if (before_replaces)
        add_note(self, NOTE_OF(before->line, false));

    errno = haul_run_merge_error(self->merge);
    if (errno != 0)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not read file \"%s\": %m", FilePathName(self->file.file)));
    return replaced;
}

uint64
haul_repeats_find(haul_repeats *self)
{
    uint64 replaced = 0;

    if (self->may_repeat)
    {
        self->merge = haul_run_merge_create(self->order, self->runs, self->filed_runs,
                                            self->file.descriptor, PIECE_BYTES);
        if (self->merge == NULL)
            haul_raise_out_of_memory();
        replaced = merge_runs(self);
    }
    haul_shared_file_close(&self->file);
    haul_release_resource(&self->resource);
    if (self->notes != NULL)
        tuplesort_performsort(self->notes);
    return replaced;
}

void
haul_repeats_rewind(haul_repeats *self)
{
    if (self->notes != NULL)
        tuplesort_rescan(self->notes);
    self->note = self->notes != NULL ? -1 : PG_INT64_MAX;
}

haul_repetition
haul_repeats_of(haul_repeats *self, uint64 number)
{
    while (self->note < NOTE_OF(number, false))
        if (!haul_next_sorted_integer(self->notes, &self->note))
            self->note = PG_INT64_MAX;
    if (self->note == NOTE_OF(number, true))
        return HAUL_ROW_IS_REPLACED;
    return self->note == NOTE_OF(number, false) ? HAUL_ROW_REPLACES : HAUL_KEY_IS_ALONE;
}

void
haul_repeats_close(haul_repeats *self)
{
    if (self->notes != NULL)
        tuplesort_end(self->notes);
}
