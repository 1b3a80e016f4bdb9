/*
 * triggers.c: sorts a table's triggers into kinds, and finds those that rule out checks in bulk.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"

#include "server/foreign_key/timing.h"
#include "server/foreign_key/triggers.h"

haul_fk_trigger_kind
haul_fk_trigger_kind_of(const Trigger *trigger)
{
    if (trigger->tgenabled == TRIGGER_DISABLED ||
        !TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW, TRIGGER_TYPE_AFTER,
                              TRIGGER_TYPE_INSERT))
        return HAUL_TRIGGER_IDLE;
    if (trigger->tgisinternal && trigger->tgfoid == F_RI_FKEY_CHECK_INS)
        return HAUL_TRIGGER_KEY;
    if (trigger->tgisinternal && trigger->tgfoid == F_UNIQUE_KEY_RECHECK)
        return HAUL_TRIGGER_RECHECK;
    return HAUL_TRIGGER_USER;
}

/* Compare TriggerEnabled(). */
bool
haul_trigger_is_enabled(char setting)
{
    bool is_replica = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;

    return setting == TRIGGER_FIRES_ALWAYS ||
           setting == (is_replica ? TRIGGER_FIRES_ON_REPLICA : TRIGGER_FIRES_ON_ORIGIN);
}

bool
haul_fk_trigger_is_due(const Trigger *trigger, bool commit_follows)
{
    return commit_follows || haul_timing_of(trigger) == HAUL_TIMING_IMMEDIATE;
}

bool
haul_has_due_foreign_keys(const ResultRelInfo *table, bool commit_follows)
{
    for (int i = 0; table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers; i++)
    {
        const Trigger *trigger = &table->ri_TrigDesc->triggers[i];

        if (haul_fk_trigger_kind_of(trigger) == HAUL_TRIGGER_KEY &&
            haul_trigger_is_enabled(trigger->tgenabled) &&
            haul_fk_trigger_is_due(trigger, commit_follows))
            return true;
    }
    return false;
}

/*
 * An event that is queued during the load fires before those that are held back to its end.  So no
 * trigger may be left to the server that could fire together with the keys' own.
 */
const char *
haul_reason_against_bulk_keys(const ResultRelInfo *table, bool commit_follows)
{
    for (int i = 0; table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers; i++)
    {
        const Trigger *trigger = &table->ri_TrigDesc->triggers[i];
        haul_fk_trigger_kind kind = haul_fk_trigger_kind_of(trigger);

        if (kind == HAUL_TRIGGER_IDLE)
            continue;
        if (kind == HAUL_TRIGGER_USER)
            return "an AFTER ROW trigger runs between the checks, and may change either table";
        if (!commit_follows && haul_timing_of(trigger) == HAUL_TIMING_UNKNOWN)
            return "a deferrable constraint's mode is unknown after LOAD or a rollback to a "
                   "savepoint; SET CONSTRAINTS settles it";
        if (table->ri_RelationDesc->rd_tableam != GetHeapamTableAmRoutine())
            return "the table has another access method than heap";
    }
    return NULL;
}
