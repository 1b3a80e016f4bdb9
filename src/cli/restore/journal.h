/*
 * journal.h: the record of an unfinished restore, in a schema of the target database.
 *
 * A step's row commits with the step, so the journal is right whenever anything is killed.  The
 * schema is dropped in the restore's last transaction.  All these functions may throw.
 */
#ifndef HAUL_RESTORE_JOURNAL_H
#define HAUL_RESTORE_JOURNAL_H

#include "cli/restore/plan.h"

#define HAUL_JOURNAL_SCHEMA "haul_restore"

typedef struct haul_journal
{
    bool exists;
    bool is_lost;     /* it was unlogged, and a crash has emptied it */
    bool is_of_plan;  /* it has the plan's fingerprint */
    bool must_drop;   /* the drops of --clean are not finished */
    bool has_crashed; /* the server has emptied its unlogged tables since the journal was begun */
} haul_journal;

/*
 * Keeps other runs out of the database for as long as this connection lasts, and waits until the
 * sessions of a run that has died are gone.  Throws if another run is alive.
 */
void haul_journal_lock(PGconn *connection);

/* Makes a later run wait for the end of this connection, which is one of the jobs'. */
void haul_journal_join(PGconn *connection);

haul_journal haul_journal_read(PGconn *connection, const haul_restore_plan *plan);

/* Marks the steps that the journal records as done, and no others. */
void haul_journal_read_steps(PGconn *connection, haul_restore_plan *plan);

/* Begins an empty journal, in place of any other, in a transaction of its own. */
void haul_journal_begin(PGconn *connection, const haul_restore_plan *plan, bool must_drop);

void haul_journal_end_drops(PGconn *connection);

/* Appends the SQL that records a step, which is nothing for most unrecorded steps. */
void haul_journal_put_step(haul_buffer *sql, const haul_restore_step *step);

void haul_journal_forget(PGconn *connection, const haul_step_list *steps);

/* Notes that the journal no longer records rows that a crash has taken. */
void haul_journal_clear_crash(PGconn *connection);

/* Unlinks the large objects that unrecorded steps have made.  Call this outside a transaction. */
void haul_journal_unlink_large_objects(PGconn *connection);

/* The name, from malloc, of an extension of the plan's that is older than the journal; or NULL. */
char *haul_journal_older_extension(PGconn *connection, const haul_restore_plan *plan);

void haul_journal_drop(PGconn *connection);

#endif
