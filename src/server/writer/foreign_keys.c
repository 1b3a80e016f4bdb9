/*
 * foreign_keys.c: gives each target's foreign keys to the checker, or takes them all back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"

#include "server/foreign_key/triggers.h"
#include "server/writer/foreign_keys.h"

/* The part of maintenance_work_mem that keys take during the load, and that they get if late. */
#define KEY_MEMORY_SHARE 2
#define LATE_KEY_MEMORY_SHARE 16

/*
 * Whether nothing can run between this statement's events and the deferred ones.  Any earlier or
 * nested statement that could have queued a deferred trigger has advanced the command counter.
 */
static bool
commit_follows(const haul_insert_context *context)
{
    const TriggerDesc *triggers = context->root->ri_TrigDesc;

    return context->options.ends_transaction && GetCurrentCommandId(false) == FirstCommandId &&
           (triggers == NULL || !triggers->trig_insert_after_statement);
}

/* Lists the keys that the server checks for this table, in place of those listed before. */
static void
describe_servers_keys(haul_target_table *target, const char *reason)
{
    haul_after_insert *stage = &target->after_insert;
    ListCell *step;

    if (target->key_reason == reason)
        return;
    foreach(step, target->key_steps)
        haul_step_move(lfirst(step), NULL, stage->rows);
    target->key_reason = reason;
    target->key_steps =
        haul_describe_foreign_keys(stage->context, target->table, stage->rows, reason);
}

void
haul_abandon_key_checks(haul_key_checks *checks, const List *targets, const char *reason)
{
    ListCell *cell;

    if (checks->checker != NULL)
        haul_fk_checker_give_up(checks->checker);
    checks->checker = NULL;
    checks->against_bulk = reason;
    foreach(cell, targets)
    {
        haul_target_table *target = lfirst(cell);

        target->after_insert.keys = NULL;
        describe_servers_keys(target, reason);
    }
}

/*
 * Starts the checker, and takes its memory from the indexes.  If only some partitions have keys,
 * the indexer may have begun with all of the memory.
 */
static haul_fk_checker *
begin_checker(haul_insert_context *context, const List *targets)
{
    Size bytes = (Size) maintenance_work_mem * 1024 / KEY_MEMORY_SHARE;
    ListCell *cell;

    foreach(cell, targets)
        if (((haul_target_table *) lfirst(cell))->after_insert.bulk_indexes != NULL)
            bytes = (Size) maintenance_work_mem * 1024 / LATE_KEY_MEMORY_SHARE;
    context->key_memory_bytes = bytes;
    return haul_fk_checker_begin(context->options.modify, context->options.command, bytes,
                                 context->options.steps);
}

/* Gives the target's keys to the checker.  Returns NULL, or why no key may be checked in bulk. */
static const char *
take_keys(haul_key_checks *checks, const List *targets, haul_target_table *target)
{
    haul_after_insert *stage = &target->after_insert;
    bool is_last = commit_follows(stage->context);
    const char *reason = haul_reason_against_bulk_keys(target->table, is_last);

    if (reason != NULL || !haul_has_due_foreign_keys(target->table, is_last))
        return reason;

    /* A rule's INSERT within a foreign key's action shares the outer statement's queue. */
    if ((stage->context->estate->es_top_eflags & EXEC_FLAG_SKIP_TRIGGERS) != 0)
        return "an outer statement's triggers run before the checks, and may change either table";
    if (checks->checker == NULL)
        checks->checker = begin_checker(stage->context, targets);
    return haul_fk_checker_add_table(checks->checker, target->table, is_last, stage->rows,
                                     &stage->keys);
}

void
haul_choose_key_checks(haul_key_checks *checks, const List *targets, haul_target_table *target)
{
    if (!haul_has_after_row_triggers(target->table))
        return;
    if (!target->after_insert.context->large)
    {
        describe_servers_keys(target, "the input is smaller than pg_haul.min_bytes");
        return;
    }
    if (checks->against_bulk == NULL)
    {
        const char *reason = take_keys(checks, targets, target);

        if (reason != NULL)
            haul_abandon_key_checks(checks, targets, reason);
    }
    describe_servers_keys(target, checks->against_bulk != NULL ? checks->against_bulk
                                                               : "the key is deferred");
}

void
haul_finish_key_checks(haul_key_checks *checks, const List *targets)
{
    const char *reason;

    if (checks->checker == NULL)
        return;
    reason = haul_fk_checker_finish(
        checks->checker,
        commit_follows(((haul_target_table *) linitial(targets))->after_insert.context));
    if (reason != NULL)
        haul_abandon_key_checks(checks, targets, reason);
    checks->checker = NULL;
}
