/*
 * pass.h: an attempt to send a load's rows in a quick way, which leaves no trace if it fails.
 *
 * A pass runs under a savepoint, with its own counts, rejects and sender, and any bad row ends it.
 * The files are then read again in the careful way, which reports the fault or sets the row aside.
 * The load history learns of the files only when a pass is accepted.
 */
#ifndef HAUL_LOAD_PASS_H
#define HAUL_LOAD_PASS_H

#include "cli/commands/load/history.h"
#include "cli/commands/load/inputs.h"
#include "cli/commands/load/plan.h"
#include "cli/send/dispatch.h"

/* For a smaller input, finding the faster way would take longer than either. */
#define HAUL_FEW_BYTES ((uint64_t) 1 << 20)

/* A load that has been planned, and has sent no row yet. */
typedef struct haul_planned_load
{
    PGconn *connection;
    const haul_load_plan *plan;
    haul_destination *destination;
    haul_load_inputs *inputs;
    haul_history *history; /* or NULL */
    uint64_t total_bytes;  /* of the inputs that are not loaded yet */
} haul_planned_load;

typedef struct haul_load_pass
{
    /* The caller sets these, and zeroes the rest. */
    const haul_planned_load *load;
    haul_upsert_statement *statement; /* for an upsert, or NULL */

    /* Whether the pass can take an input that has the flagged columns; or NULL, if it takes any. */
    bool (*suits_columns)(const haul_planned_load *load, const bool *columns);

    haul_send_settings settings;
    haul_send_counts counts;
    haul_connection_pool *pool;
    haul_dispatcher *dispatcher;
    uint64_t *last_lines; /* of each input */
} haul_load_pass;

/*
 * Whether a pass could be undone: the inputs can be read again, nothing is committed on the way,
 * and the table has no triggers, which might leave traces.
 */
bool haul_may_make_passes(const haul_planned_load *load);

/* Whether the session has a statement_timeout, which a pass's one long COPY might exceed. */
bool haul_has_statement_timeout(PGconn *connection);

/*
 * Calls work(pass) under a savepoint, which is rolled back unless the call succeeds and `keep` is
 * set.  Returns whether it succeeded.  Throws only for a failure that would end any other way too.
 */
bool haul_pass_run(haul_load_pass *pass, void (*work)(void *pass), bool keep);

/* For the work: opens the sender, to the target that the plan gives. */
void haul_pass_open_sender(haul_load_pass *pass);

/*
 * For the work: opens an input, and has the dispatcher begin on its rows after that line.  Flags
 * the input's columns in a zeroed array, and throws unless they suit.
 */
haul_row_reader *haul_pass_begin_input(haul_load_pass *pass, size_t index, uint64_t line,
                                       bool *columns);

/* For the work: sends every input to the table itself, and checks the deferred constraints. */
void haul_pass_send_all(haul_load_pass *pass);

/* Makes the counts of a kept haul_pass_send_all() the load's, and notes the files as loaded. */
void haul_pass_accept(const haul_load_pass *pass);

/*
 * Tries a pass for a load that would bisect only to learn which line a foreign key refuses.  The
 * extension is several times as fast with one COPY as with the bisector's many.  Returns whether
 * the rows are loaded.
 */
bool haul_try_without_bisecting(const haul_planned_load *load);

#endif
