/*
 * merge.c: decides whether a load needs a merge, and takes the steps of one in their order.
 */
#include "cli/merge/merge.h"

#include "cli/common/progress.h"
#include "cli/db/deferral.h"
#include "cli/merge/apply.h"
#include "cli/merge/attempt.h"
#include "cli/merge/sync.h"

#include <inttypes.h>
#include <stdlib.h>

struct haul_merge
{
    haul_copy_target target;
    bool *key_columns;         /* the target's key, which must outlast each transaction's keys */
    haul_arena arena, scratch; /* the plan's */
    haul_merge_plan plan;
    haul_stage_table *stage;
    haul_applier applier; /* of the current haul_merge_apply() */
    bool has_input;       /* an input has been added since the stage was last emptied */
};

/* ---- Beginning and ending ---- */

bool
haul_merge_matches_rows(const haul_merge_options *options, const haul_destination *destination)
{
    return options->on_conflict != HAUL_CONFLICT_FAIL ||
           (options->replace && destination->is_referred_to);
}

/*
 * Whether the table is a view whose rows can be counted by inserting them from a stage.  Other
 * views are left to COPY: rules, for one, would act on the INSERT, as they do not on a COPY.
 */
static bool
is_view_to_stage(const haul_destination *table)
{
    return table->relation.kind == 'v' && table->changes_inserts && table->may_stage &&
           !table->has_insert_rules && table->table.count <= HAUL_STAGE_SURE_COLUMNS;
}

/*
 * Throws for a merge that Citus cannot run.  It deletes no rows by a join with a temporary table,
 * and the settings through which haul_merge_upsert_sql() counts would be set on its workers.
 */
static void
check_suits_citus(const haul_merge_plan *plan)
{
    const char *obstacle = plan->options.delete_missing ? "--delete-missing"
                           : plan->replaces ? "--replace of a table that others refer to"
                           : haul_merge_needs_upsert(plan)
                               ? "--on-conflict with a BEFORE trigger or row security"
                               : NULL;

    if (obstacle != NULL && plan->destination->relation.manager == HAUL_MANAGER_CITUS)
        haul_throw(HAUL_EXIT_REFUSED,
                   "Citus manages %s, and cannot do %s\n"
                   "hint: Load a second table with the same distribution, and merge it by SQL.",
                   plan->destination->relation.label, obstacle);
}

static void
release_merge(void *resource)
{
    haul_merge *merge = resource;

    haul_arena_free(&merge->arena);
    haul_arena_free(&merge->scratch);
    haul_buffer_free(&merge->applier.postponed);
    free(merge->key_columns);
    free(merge);
}

haul_merge *
haul_merge_create(PGconn *connection, const haul_destination *destination,
                  const haul_merge_options *options)
{
    bool matches = haul_merge_matches_rows(options, destination);
    haul_merge *merge;

    if (!matches &&
        !((options->saves_rejects || options->splits_copy) && destination->refers_to_itself) &&
        !is_view_to_stage(destination))
        return NULL;
    merge = haul_alloc(1, sizeof(*merge));
    haul_resource_remember(merge, release_merge);
    merge->key_columns = haul_alloc(destination->table.count, sizeof(bool));
    merge->target =
        (haul_copy_target){.sql_name = "pg_temp.pg_haul_stage",
                           .position_column = "pg_haul_position",
                           .absent_column = "pg_haul_absent",
                           .original_column = options->saves_rejects ? "pg_haul_original" : NULL};
    merge->plan =
        (haul_merge_plan){.options = *options,
                          .destination = destination,
                          .connection = connection,
                          .arena = &merge->arena,
                          .scratch = &merge->scratch,
                          .updates = matches && options->on_conflict != HAUL_CONFLICT_SKIP,
                          .replaces = matches && options->replace};
    haul_merge_begin_transaction(merge);
    check_suits_citus(&merge->plan);
    if (options->delete_missing)
        haul_sync_check(&merge->plan);
    else if (options->on_conflict != HAUL_CONFLICT_FAIL && !options->truncate &&
             haul_destination_has_inherited_rows(destination, connection))
        haul_warning("--on-conflict does not match the rows that %s shows of its children by "
                     "inheritance\nhint: Load each child by its own name.",
                     destination->relation.label);
    return merge;
}

/* Each transaction may find other keys and triggers. */
void
haul_merge_begin_transaction(haul_merge *merge)
{
    haul_merge_plan *plan = &merge->plan;
    size_t count = plan->destination->table.count;

    haul_arena_reset(plan->arena);
    plan->present = haul_arena_array(plan->arena, count, sizeof(bool));
    plan->sometimes_absent = haul_arena_array(plan->arena, count, sizeof(bool));
    merge->stage = haul_stage_table_create(plan);
    merge->has_input = false;
    if (plan->options.saves_rejects)
    {
        char *sql = haul_deferred_triggers_sql(plan->connection, plan->destination);

        plan->fire_triggers = sql != NULL ? haul_arena_format(plan->arena, "%s", sql) : NULL;
        free(sql);
    }
    if (!haul_merge_matches_rows(&plan->options, plan->destination))
        return;
    plan->key = haul_key_list_read(plan->arena, &plan->keys, plan->destination, plan->connection,
                                   plan->options.key);
    plan->match = haul_key_match(plan->arena, plan->key, "s", "t");
    merge->target.key = memcpy(merge->key_columns, plan->key->columns, count);
}

const haul_copy_target *
haul_merge_target(const haul_merge *merge)
{
    return &merge->target;
}

bool
haul_merge_is_plain_upsert(const haul_merge *merge)
{
    const haul_merge_plan *plan = &merge->plan;

    return plan->options.on_conflict != HAUL_CONFLICT_FAIL && !plan->options.delete_missing &&
           plan->key->is_arbiter && !plan->destination->is_foreign &&
           !haul_merge_needs_upsert(plan);
}

char *
haul_merge_copy_options(const haul_merge *merge)
{
    const haul_merge_plan *plan = &merge->plan;

    return haul_string("ON_CONFLICT '%s', CONFLICT_KEY (%s)", plan->updates ? "update" : "skip",
                       haul_key_names(plan->scratch, plan->key, ""));
}

/* ---- Inputs ---- */

/*
 * Inputs with different columns are merged separately in two cases.  Under --on-conflict update,
 * each may set some columns of the same row, so neither's row may lose to the other's as a
 * duplicate.  And if the role cannot name a column's type, the column gets its default only when an
 * INSERT leaves it out; separate INSERTs are safe if no rows are matched on a key.
 */
bool
haul_merge_must_apply_before(const haul_merge *merge, const bool *columns)
{
    const haul_table *table = &merge->plan.destination->table;
    bool goes_in_parts = merge->plan.options.on_conflict == HAUL_CONFLICT_UPDATE;

    for (size_t i = 0; merge->plan.key == NULL && i < table->count; i++)
        goes_in_parts |=
            table->attributes[i].hides_type && table->attributes[i].default_sql != NULL;
    if (!goes_in_parts || haul_stage_table_has_only(merge->stage, columns))
        return false;
    if (merge->plan.options.delete_missing)
        haul_throw(HAUL_EXIT_REFUSED,
                   "the files differ in their columns, so --delete-missing cannot take them as one "
                   "delivery\nhint: Load the columns that only some files have in a later run.");
    return true;
}

void
haul_merge_add_input(haul_merge *merge, const char *input_name, const bool *columns,
                     bool may_lack_values, int64_t first_position)
{
    const haul_key *key = merge->plan.key;

    for (size_t i = 0; key != NULL && i < key->count; i++)
        if (!columns[key->parts[i].column])
            haul_throw(HAUL_EXIT_DATA,
                       "%s lacks column \"%s\", which is part of the key\n"
                       "hint: Name other unique columns with --key.",
                       input_name,
                       merge->plan.destination->table.columns[key->parts[i].column].name);
    haul_stage_table_add_input(merge->stage, columns, may_lack_values, first_position);
    merge->has_input = true;
}

double
haul_merge_new_share(const haul_merge *merge, uint64_t staged_rows)
{
    return haul_stage_table_new_share(merge->stage, staged_rows);
}

/* ---- Applying ---- */

void
haul_merge_counts_add(haul_merge_counts *sum, const haul_merge_counts *more)
{
    sum->inserted += more->inserted;
    sum->updated += more->updated;
    sum->unchanged += more->unchanged;
    sum->passed_over += more->passed_over;
    sum->dropped += more->dropped;
    sum->deleted += more->deleted;
}

/*
 * Rejects the rows that leave a column of the key to its default.  Such a row cannot be matched,
 * and every run would add it again.
 */
static void
reject_defaulted_keys(haul_applier *applier)
{
    const haul_merge_plan *plan = applier->plan;
    const haul_table *table = &plan->destination->table;

    for (size_t i = 0; i < plan->key->count; i++)
    {
        size_t column = plan->key->parts[i].column;
        haul_row_error error = {.column = table->columns[column].name,
                                .message = "the row lacks this column, which is part of the key"};
        const char *lacks = haul_piece(plan, HAUL_IS_ABSENT_SQL, "s.pg_haul_absent", column + 1);

        if (!plan->present[column] ||
            (plan->sometimes_absent[column] && table->attributes[column].default_sql != NULL))
            applier->rows -= haul_apply_reject(applier, lacks, &error);
    }
}

/*
 * Under --replace, merges the rows after haul_apply_all() has failed.  The old version of each
 * rejected row is deleted as soon as possible, since it may hold a unique value that a row needs.
 */
static void
replace_around_bad_rows(haul_applier *applier)
{
    char *postponed;

    haul_apply_in_input_order(applier);
    if (applier->postponed.length > 0)
        haul_old_rows_delete(applier->old_rows, "false", /* must = */ false);
    haul_apply_postponed(applier, /* is_last_chance = */ false);
    if (applier->postponed.length == 0)
        return;
    haul_apply_postponed_updates(applier);
    haul_old_rows_delete(applier->old_rows, "false", /* must = */ false);

    /*
     * The rows that still collide may do so only with each other's old versions.  Those are deleted
     * if nothing refers to them, as they would be once the rows were rejected.
     */
    postponed = haul_apply_postponed_sql(applier);
    haul_old_rows_delete(applier->old_rows, postponed, /* must = */ false);
    haul_apply_postponed(applier, /* is_last_chance = */ true);
    free(postponed);
}

/* Throws if the table has fewer rows than were loaded, because a trigger gave two rows one key. */
static void
check_row_count(const haul_applier *applier)
{
    const haul_destination *table = applier->plan->destination;
    const haul_merge_counts *counts = &applier->counts;
    uint64_t loaded = counts->inserted + counts->updated + counts->unchanged;

    if ((table->changes_inserts || table->changes_updates) && loaded > 0 &&
        haul_run(applier->plan->connection, "SELECT FROM %s OFFSET %" PRIu64 " LIMIT 1",
                 table->own_rows, loaded - 1) == 0)
        haul_throw(HAUL_EXIT_REFUSED, "a trigger on %s gives different rows of the input one key",
                   table->relation.label);
}

/*
 * Makes the table's rows those of the stage, and keeps in place the rows whose key both have.
 * Deleting comes first, as that frees unique values.  It is repeated at the end if a row of the
 * same table still referred to an obsolete one, or if the old version of a rejected row may be
 * left.
 */
static void
replace_rows(haul_applier *applier)
{
    static const haul_row_error duplicate = {.state = HAUL_UNIQUE_VIOLATION,
                                             .message =
                                                 "duplicate key: an earlier row has the same one"};
    haul_old_rows *old_rows;
    bool deleted;

    if (applier->duplicates > 0)
        applier->duplicates -= haul_apply_reject(applier, "pg_haul_position < 0", &duplicate);
    applier->old_rows = old_rows = haul_old_rows_begin(applier->plan);
    deleted =
        haul_old_rows_delete(old_rows, "false", !applier->plan->destination->refers_to_itself);
    if (!deleted)
        haul_old_rows_record(old_rows);
    if (!haul_apply_all(applier))
    {
        haul_old_rows_record(old_rows);
        replace_around_bad_rows(applier);
        deleted = false;
    }
    if (!deleted)
        haul_old_rows_delete(old_rows, "false", /* must = */ true);
    applier->counts.deleted = haul_old_rows_finish(old_rows);
    check_row_count(applier);
}

haul_merge_counts
haul_merge_apply(haul_merge *merge, uint64_t staged_rows)
{
    haul_merge_plan *plan = &merge->plan;
    haul_applier *applier = &merge->applier;

    if (!merge->has_input && !plan->replaces && !plan->options.delete_missing)
        return (haul_merge_counts){0};

    /* Old rows are deleted even if there are no input files, which needs an empty stage. */
    if (!merge->has_input)
        haul_stage_table_add_input(merge->stage, plan->key->columns, /* may_lack_values = */ false,
                                   /* first_position = */ 0);

    /* A replacement is applied once, so only the buffer can be left from an earlier call. */
    haul_assert(applier->old_rows == NULL);
    haul_buffer_free(&applier->postponed);
    *applier = (haul_applier){.plan = plan, .stage = merge->stage, .rows = staged_rows};
    haul_progress_phase("merging");

    haul_stage_table_analyze(merge->stage, staged_rows);
    if (plan->key != NULL && staged_rows > 0)
    {
        reject_defaulted_keys(applier);
        applier->duplicates = haul_stage_table_deduplicate(merge->stage);
        applier->rows -= applier->duplicates;
        haul_attempt_await_writers(plan);
    }
    if (plan->replaces)
        replace_rows(applier);
    else if (plan->options.delete_missing)
        haul_sync_rows(applier);
    else if (!haul_apply_all(applier))
        haul_apply_around_bad_rows(applier);
    if (applier->duplicates > 0)
        haul_attempt_check_duplicates(plan, merge->stage);
    applier->counts.passed_over += applier->duplicates;

    haul_stage_table_empty(merge->stage);
    merge->has_input = false;
    return applier->counts;
}

void
haul_merge_end(haul_merge *merge)
{
    haul_assert(!merge->plan.replaces && !merge->plan.options.delete_missing);
    haul_stage_table_drop(merge->stage);
}
