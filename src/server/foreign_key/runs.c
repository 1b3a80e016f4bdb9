/*
 * runs.c: writes sorted runs to logical tapes, and merges them through a binary heap.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "server/foreign_key/runs.h"

/* The runs may take temp_file_limit divided by this.  The statement may have other files. */
#define FILE_LIMIT_SHARE 4

typedef struct sorted_run
{
    LogicalTape *tape;
    int level; /* how many merges its entries have been through */
} sorted_run;

/* A run that is being read, and its least unread entry. */
typedef struct run_reader
{
    uint64 first_word; /* of that entry */
    haul_fk_entry *entry;
    LogicalTape *tape;
} run_reader;

struct haul_fk_merge
{
    haul_fk_entry *result;
    int count;
    run_reader heap[FLEXIBLE_ARRAY_MEMBER]; /* the least entry is at the top */
};

LogicalTape *
haul_fk_run_begin(haul_fk_file *file, Size bytes)
{
    /* A tape ends in a block that is partly empty, and a merge writes before it frees any. */
    file->written += bytes + (Size) 2 * BLCKSZ;
    if (temp_file_limit >= 0 && file->written > (uint64) temp_file_limit * 1024 / FILE_LIMIT_SHARE)
        return NULL;
    if (file->tapes == NULL)
        file->tapes = LogicalTapeSetCreate(/* preallocate = */ false, NULL, -1);
    return LogicalTapeCreate(file->tapes);
}

/* Ends the writing of a tape, which frees its buffer, and appends the tape to the runs. */
static List *
append_run(List *runs, LogicalTape *tape, int level)
{
    sorted_run *run = palloc(sizeof(*run));

    LogicalTapeRewindForRead(tape, BLCKSZ);
    *run = (sorted_run){tape, level};
    return lappend(runs, run);
}

/* Levels never rise along the list, so the runs of the lowest level are its last. */
List *
haul_fk_run_end(haul_fk_file *file, List *runs, LogicalTape *tape)
{
    runs = append_run(runs, tape, 0);
    for (int level = 0; list_length(runs) >= file->fan_in; level++)
    {
        int kept = list_length(runs) - file->fan_in;
        const haul_fk_entry *entry;
        haul_fk_merge *merge;

        if (((sorted_run *) list_nth(runs, kept))->level != level)
            break;
        merge = haul_fk_merge_begin(list_copy_tail(runs, kept));
        tape = LogicalTapeCreate(file->tapes);
        while ((entry = haul_fk_merge_next(merge)) != NULL)
            LogicalTapeWrite(tape, unconstify(haul_fk_entry *, entry), haul_fk_entry_size(entry));
        haul_fk_merge_end(merge);
        runs = append_run(list_truncate(runs, kept), tape, level + 1);
    }
    return runs;
}

/* Reads the run's next entry.  At the run's end, frees what the reader holds and returns false. */
static bool
read_entry(run_reader *reader)
{
    haul_fk_entry *entry = reader->entry;
    Size length = LogicalTapeRead(reader->tape, entry, HAUL_FK_ENTRY_SIZE(1));

    if (length == 0)
    {
        LogicalTapeClose(reader->tape);
        pfree(entry);
        return false;
    }
    if (entry->word_count > 1 && entry->word_count <= HAUL_FK_MOST_WORDS)
        length += LogicalTapeRead(reader->tape, entry->words + 1,
                                  (entry->word_count - 1) * sizeof(uint64));
    if (length != haul_fk_entry_size(entry))
        elog(ERROR, "a temporary file of foreign keys is damaged");
    reader->first_word = entry->words[0];
    return true;
}

static inline bool
precedes(const run_reader *a, const run_reader *b)
{
    if (likely(a->first_word != b->first_word))
        return a->first_word < b->first_word;
    return haul_fk_entry_compare(a->entry, b->entry) < 0;
}

static void
sift_down(haul_fk_merge *merge, int place)
{
    run_reader *heap = merge->heap;
    run_reader moved = heap[place];

    for (int child; (child = 2 * place + 1) < merge->count; place = child)
    {
        if (child + 1 < merge->count)
            child += precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &moved))
            break;
        heap[place] = heap[child];
    }
    heap[place] = moved;
}

haul_fk_merge *
haul_fk_merge_begin(List *runs)
{
    haul_fk_merge *merge = palloc0(sizeof(*merge) + list_length(runs) * sizeof(run_reader));
    ListCell *cell;

    merge->result = palloc(HAUL_FK_LONGEST_ENTRY);
    foreach(cell, runs)
    {
        run_reader *reader = &merge->heap[merge->count];

        reader->tape = ((sorted_run *) lfirst(cell))->tape;
        reader->entry = palloc(HAUL_FK_LONGEST_ENTRY);
        merge->count += read_entry(reader);
    }
    list_free_deep(runs);
    for (int place = merge->count / 2 - 1; place >= 0; place--)
        sift_down(merge, place);
    return merge;
}

const haul_fk_entry *
haul_fk_merge_next(haul_fk_merge *merge)
{
    run_reader *least = &merge->heap[0];
    haul_fk_entry *result = merge->result;

    if (merge->count == 0)
        return NULL;
    CHECK_FOR_INTERRUPTS();
    haul_fk_entry_copy(result, least->entry);
    do
    {
        if (least->entry->rank < result->rank)
        {
            result->rank = least->entry->rank;
            result->tid = least->entry->tid;
        }
        if (!read_entry(least))
            *least = merge->heap[--merge->count];
        sift_down(merge, 0);
    } while (merge->count > 0 && haul_fk_entry_compare(least->entry, result) == 0);
    return result;
}

void
haul_fk_merge_end(haul_fk_merge *merge)
{
    for (int i = 0; i < merge->count; i++)
    {
        LogicalTapeClose(merge->heap[i].tape);
        pfree(merge->heap[i].entry);
    }
    pfree(merge->result);
    pfree(merge);
}

void
haul_fk_file_close(haul_fk_file *file)
{
    if (file->tapes != NULL)
        LogicalTapeSetClose(file->tapes);
    file->tapes = NULL;
}
