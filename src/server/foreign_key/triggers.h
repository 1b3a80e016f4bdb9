/*
 * triggers.h: judges a table's AFTER ROW triggers, to say whose events may be held back.
 *
 * Each reason that is returned here is a constant, which haul.last_steps() shows to the user.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_TRIGGERS_H
#define HAUL_SERVER_FOREIGN_KEY_TRIGGERS_H

#include "nodes/execnodes.h"

/* What a trigger does for an inserted row. */
typedef enum haul_fk_trigger_kind
{
    HAUL_TRIGGER_IDLE,    /* it is disabled, or is no AFTER INSERT row trigger */
    HAUL_TRIGGER_KEY,     /* it checks a foreign key */
    HAUL_TRIGGER_RECHECK, /* it checks a deferrable unique or exclusion constraint again */
    HAUL_TRIGGER_USER
} haul_fk_trigger_kind;

haul_fk_trigger_kind haul_fk_trigger_kind_of(const Trigger *trigger);

/* Whether a trigger with that tgenabled fires under session_replication_role. */
bool haul_trigger_is_enabled(char setting);

/*
 * Whether the server would run a constraint's trigger before any other code that could tell.
 * `commit_follows` says that nothing runs between this statement's events and the deferred ones.
 */
bool haul_fk_trigger_is_due(const Trigger *trigger, bool commit_follows);

/* Whether the table has a foreign key whose trigger is enabled and due. */
bool haul_has_due_foreign_keys(const ResultRelInfo *table, bool commit_follows);

/* Why this table keeps all of a statement's foreign keys from being checked in bulk, or NULL. */
const char *haul_reason_against_bulk_keys(const ResultRelInfo *table, bool commit_follows);

#endif
