/*
 * stage.c: merges staged rows into the table, for four kinds of load:
 *
 * - --on-conflict;
 * - --replace of a table that others refer to, where deleting a row and adding it again would
 *   break or cascade into them;
 * - --rejects with a table that refers to itself, where a row may need one from much later;
 * - a view, as COPY counts even the rows that its trigger drops, and INSERT does not.
 *
 *     stage.c -> replace.c -> apply.c -> attempt.c -> merge_sql.c
 *        |           |           |
 *   stage_table.c  prune.c    parents_first.c, swap.c
 *
 * One statement does all the work, unless the server refuses a row.
 */
#include "cli/merge/stage.h"

#include "cli/merge/attempt.h"
#include "cli/db/deferral.h"
#include "cli/merge/replace.h"
#include "cli/common/progress.h"

#include <stdlib.h>

struct haul_stage
{
    haul_load *load;
    haul_merge merge;
    haul_key *keys;
    haul_stage_table *table;
    haul_buffer starts; /* a haul_parcel_start for each parcel of the load */

    bool is_open;           /* a feed has been admitted since the last merge */
    uint64_t loaded_before; /* tally.loaded at that time */
};

/* A rule would act on an INSERT, as it does not on a COPY. */
static bool
is_needed(const haul_load *load)
{
    const haul_destination *table = &load->destination;

    return haul_load_matches_rows(load) ||
           (load->request.rejects != NULL && table->refers_to_itself) ||
           (table->relation.kind == 'v' && table->changes_inserts && table->may_stage &&
            !table->has_insert_rules && table->table.count <= HAUL_STAGE_SURE_COLUMNS);
}

haul_stage *
haul_stage_create(haul_load *load)
{
    const haul_request *request = &load->request;
    const haul_destination *destination = &load->destination;
    bool keyed = haul_load_matches_rows(load);
    haul_stage *stage;

    if (!is_needed(load))
        return NULL;
    stage = haul_alloc(1, sizeof(*stage));
    stage->load = load;
    stage->merge = (haul_merge){.destination = destination,
                                .connection = load->connection,
                                .given = haul_alloc(destination->table.count, sizeof(bool)),
                                .lacking = haul_alloc(destination->table.count, sizeof(bool)),
                                .updates = keyed && request->on_conflict != HAUL_CONFLICT_SKIP,
                                .replaces = keyed && request->replace};
    haul_stage_begin(stage);
    if (request->on_conflict != HAUL_CONFLICT_FAIL && !request->truncate &&
        haul_destination_has_inherited_rows(destination, load->connection))
        haul_warning("--on-conflict does not match the rows that %s shows of its children by "
                     "inheritance\nhint: Load each child by its own name.",
                     destination->relation.label);
    return stage;
}

void
haul_stage_begin(haul_stage *stage)
{
    haul_load *load = stage->load;
    haul_merge *merge = &stage->merge;

    if (stage->table != NULL)
        haul_stage_table_free(stage->table);
    stage->table = haul_stage_table_create(load);
    free(merge->trial);
    merge->trial = load->request.rejects != NULL
                       ? haul_deferral_trial_sql(load->connection, &load->destination)
                       : NULL;
    if (!haul_load_matches_rows(load))
        return;
    haul_keys_free(stage->keys);
    free(merge->match);
    stage->keys = haul_keys_read(&load->destination, load->connection);
    merge->key = haul_key_choose(&stage->keys, &load->destination, load->request.key);
    merge->keys = stage->keys;
    merge->match = haul_key_match(merge->key, "s", "t");
}

const bool *
haul_stage_key(const haul_stage *stage)
{
    return stage->merge.key != NULL ? stage->merge.key->columns : NULL;
}

static void
check_key_is_given(const haul_stage *stage, const bool *given, const haul_origin *origin)
{
    const haul_key *key = stage->merge.key;

    for (size_t i = 0; key != NULL && i < key->count; i++)
        if (!given[key->parts[i].column])
            haul_die(HAUL_EXIT_DATA,
                     "%s lacks column \"%s\", which is part of the key\n"
                     "hint: Name other unique columns with --key.",
                     origin->name,
                     stage->load->destination.table.columns[key->parts[i].column].name);
}

/* Whether some default can be had only by leaving its column out of the INSERT. */
static bool
has_hidden_default(const haul_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->attributes[i].hides_type && table->attributes[i].default_sql != NULL)
            return true;
    return false;
}

void
haul_stage_admit(haul_stage *stage, const haul_feed *feed)
{
    haul_load *load = stage->load;
    bool *given = haul_alloc(load->destination.table.count, sizeof(bool));

    for (size_t i = 0; i < feed->loaded_count; i++)
        given[feed->strands[i].column] = true;
    check_key_is_given(stage, given, feed->origin);

    /* Files with other columns may each update a part of one row, so neither may lose to the other.
     */
    if ((load->request.on_conflict == HAUL_CONFLICT_UPDATE ||
         (stage->merge.key == NULL && has_hidden_default(&load->destination.table))) &&
        !haul_stage_table_is_alike(stage->table, given))
        haul_stage_merge(stage);
    if (!stage->is_open)
        stage->loaded_before = load->tally.loaded;
    stage->is_open = true;
    haul_stage_table_admit(stage->table, given, feed->may_default,
                           haul_stage_place(load->parcels, 0));
    free(given);
}

void
haul_stage_note(haul_stage *stage, const haul_origin *origin, uint64_t lines_before)
{
    haul_parcel_start start = {origin, lines_before};

    haul_put(&stage->starts, (const char *) &start, sizeof(start));
}

/* A row that leaves its key to a default cannot be matched, and would be added again by each run.
 */
static void
reject_defaulted_keys(haul_applier *applier)
{
    const haul_merge *merge = applier->merge;
    const haul_table *table = &merge->destination->table;

    for (size_t i = 0; i < merge->key->count; i++)
    {
        size_t column = merge->key->parts[i].column;
        haul_fault fault = {.column = table->columns[column].name,
                            .message = "the row lacks this column, which is part of the key"};
        char *lacks;

        if (merge->given[column] &&
            (!merge->lacking[column] || table->attributes[column].default_sql == NULL))
            continue;
        lacks = haul_merge_lacks_sql(column);
        applier->rows -= haul_apply_reject(applier, lacks, &fault);
        free(lacks);
    }
}

void
haul_stage_merge(haul_stage *stage)
{
    haul_load *load = stage->load;
    haul_merge *merge = &stage->merge;
    haul_applier applier = {.load = load,
                            .merge = merge,
                            .table = stage->table,
                            .starts = (const haul_parcel_start *) stage->starts.data};

    /* A delivery of no files replaces the rows too. */
    if (!stage->is_open && !merge->replaces)
        return;
    if (!stage->is_open)
        haul_stage_table_admit(stage->table, merge->key->columns, false, 0);
    applier.rows = load->tally.loaded - stage->loaded_before;
    load->tally.loaded = stage->loaded_before;
    haul_progress_phase("merging");

    haul_stage_table_survey(stage->table, applier.rows, merge->given, merge->lacking);
    if (merge->key != NULL && applier.rows > 0)
    {
        reject_defaulted_keys(&applier);
        applier.spares = haul_stage_table_deduplicate(stage->table, merge->key, !merge->replaces);
        applier.rows -= applier.spares;
        haul_attempt_await_writers(merge);
    }
    if (merge->replaces)
        haul_replace_by_merging(&applier);
    else if (!haul_apply_all(&applier))
    {
        haul_apply_sift(&applier);
        haul_apply_settle(&applier, true);
    }
    if (applier.spares > 0)
        haul_attempt_check_spares(merge, stage->table);
    load->tally.skipped += applier.spares;
    load->tally.passed_over += applier.spares;

    haul_buffer_free(&applier.waiting);
    haul_stage_table_empty(stage->table);
    stage->is_open = false;
}
