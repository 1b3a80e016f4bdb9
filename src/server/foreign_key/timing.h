/*
 * timing.h: when the server would run a deferrable constraint's trigger.
 *
 * The server keeps the effect of SET CONSTRAINTS private.  So the utility hook shows each such
 * statement to this module, which keeps a record of its own for the length of the transaction.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_TIMING_H
#define HAUL_SERVER_FOREIGN_KEY_TIMING_H

#include "nodes/parsenodes.h"
#include "tcop/cmdtag.h"
#include "utils/reltrigger.h"

typedef enum haul_trigger_timing
{
    HAUL_TIMING_IMMEDIATE, /* at the end of the statement */
    HAUL_TIMING_DEFERRED,
    HAUL_TIMING_UNKNOWN /* until the next SET CONSTRAINTS; see timing.c */
} haul_trigger_timing;

/* Called by _PG_init. */
void haul_timing_init(void);

/* Records a SET CONSTRAINTS that is about to run.  If that fails, its rollback drops the record. */
void haul_timing_note(const ConstraintsSetStmt *statement);

/* Compare afterTriggerCheckState(). */
haul_trigger_timing haul_timing_of(const Trigger *trigger);

/*
 * Whether the transaction commits as soon as the running statement ends, whatever the client sends
 * next.  `source_text` is the very string that the server passed along with the statement.
 */
bool haul_statement_ends_transaction(const char *source_text, CommandTag tag);

#endif
