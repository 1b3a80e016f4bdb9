/*
 * shim.c: the merge behind its earlier interface, until the load calls merge.h.
 */
#include "cli/merge/stage.h"

#define haul_conflict merge_conflict
#define HAUL_CONFLICT_FAIL MERGE_FAIL
#define HAUL_CONFLICT_SKIP MERGE_SKIP
#define HAUL_CONFLICT_UPDATE MERGE_UPDATE
#include "cli/merge/empty.h"
#include "cli/merge/merge.h"

#include <stdlib.h>

typedef struct start
{
    const haul_origin *origin;
    uint64_t lines_before;
} start;

struct haul_stage
{
    haul_load *load;
    haul_merge *merge;
    haul_buffer starts;
    bool is_open;
    uint64_t loaded_before;
};

static void
reject(void *owner, int64_t position, const haul_row_error *error, const char *row, size_t length)
{
    haul_stage *stage = owner;
    const start *from = (const start *) stage->starts.data + (position >> 32);
    haul_fault fault = {from->origin, from->lines_before + (uint32_t) position + 1, error->column,
                        error->state, error->message};

    haul_reject(stage->load->rejects, &fault, row, length);
}

haul_stage *
haul_stage_create(haul_load *load)
{
    const haul_request *r = &load->request;
    haul_stage *stage = haul_alloc(1, sizeof(*stage));
    haul_merge_options options = {r->on_conflict,     r->key, r->replace, r->truncate,
                                  r->rejects != NULL, reject, stage};

    stage->load = load;
    stage->merge = haul_merge_create(load->connection, &load->destination, &options);
    if (stage->merge != NULL)
        return stage;
    free(stage);
    return NULL;
}

void
haul_stage_begin(haul_stage *stage)
{
    haul_merge_begin_transaction(stage->merge);
}

const bool *
haul_stage_key(const haul_stage *stage)
{
    return haul_merge_target(stage->merge)->key;
}

void
haul_stage_admit(haul_stage *stage, const haul_feed *feed)
{
    bool *given = haul_alloc(stage->load->destination.table.count, sizeof(bool));

    for (size_t i = 0; i < feed->loaded_count; i++)
        given[feed->strands[i].column] = true;
    if (haul_merge_must_apply_before(stage->merge, given))
        haul_stage_merge(stage);
    if (!stage->is_open)
        stage->loaded_before = stage->load->tally.loaded;
    stage->is_open = true;
    haul_merge_add_input(stage->merge, feed->origin->name, given, feed->may_default,
                         haul_stage_place(stage->load->parcels, 0));
    free(given);
}

void
haul_stage_note(haul_stage *stage, const haul_origin *origin, uint64_t lines_before)
{
    haul_put(&stage->starts, (const char *) &(start){origin, lines_before}, sizeof(start));
}

void
haul_stage_merge(haul_stage *stage)
{
    haul_counts *tally = &stage->load->tally;
    uint64_t rows = stage->is_open ? tally->loaded - stage->loaded_before : 0;
    haul_merge_counts counts = haul_merge_apply(stage->merge, rows);

    tally->loaded += counts.inserted + counts.updated + counts.unchanged - rows;
    tally->skipped += counts.passed_over + counts.dropped;
    tally->inserted += counts.inserted;
    tally->updated += counts.updated;
    tally->unchanged += counts.unchanged;
    tally->passed_over += counts.passed_over;
    tally->dropped += counts.dropped;
    tally->deleted += counts.deleted;
    stage->is_open = false;
}

void
haul_replace_begin(haul_load *load)
{
    int64_t deleted =
        haul_empty_table(load->connection, &load->destination, load->request.truncate);

    load->tally.deleted_is_unknown = deleted < 0;
    load->tally.deleted = (uint64_t) haul_max(deleted, 0);
}

void
haul_refusal_explain(PGconn *connection, const PGresult *error, haul_fault *fault)
{
    haul_row_error explained = haul_explain_row_error(connection, error);

    fault->column = explained.column;
    fault->state = explained.state;
    fault->message = explained.message;
}

void
haul_refusal_free(haul_fault *fault)
{
    haul_row_error_free(&(haul_row_error){fault->column, fault->state, fault->message});
}
