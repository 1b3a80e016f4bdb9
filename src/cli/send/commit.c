/*
 * commit.c: sends every COMMIT before it reads any answer.
 *
 * Two-phase commit is off on most servers, so some connections can commit while others fail.  All
 * that can be checked beforehand has been, which leaves a lost connection or a crash.
 */
#include "cli/send/commit.h"

#include "cli/common/interrupt.h"
#include "cli/common/progress.h"

#include <inttypes.h>

typedef enum commit_outcome
{
    COMMITTED,
    ROLLED_BACK,
    UNKNOWN
} commit_outcome;

/* What the answer to a COMMIT says of the transaction. */
static commit_outcome
outcome_of(PGconn *connection, PGresult *result)
{
    if (PQresultStatus(result) == PGRES_COMMAND_OK && strcmp(PQcmdStatus(result), "COMMIT") == 0)
        return COMMITTED;

    /* An error that ends the session can come after the commit is safe. */
    return PQstatus(connection) == CONNECTION_OK ? ROLLED_BACK : UNKNOWN;
}

/* Warns of what became of each range of lines, and throws with each connection's outcome. */
static _Noreturn void
throw_partial_commit(const haul_sender *senders, size_t count, PGresult *const *results)
{
    static const char *const words[] = {
        [COMMITTED] = "committed", [ROLLED_BACK] = "rolled back", [UNKNOWN] = "outcome unknown"};
    haul_buffer text = {0};

    for (size_t i = 0; i < count; i++)
    {
        PGconn *connection = senders[i].stream.connection;
        const haul_line_range *ranges = (const haul_line_range *) senders[i].ranges.data;
        commit_outcome outcome = outcome_of(connection, results[i]);

        for (size_t r = 0; r < senders[i].ranges.length / sizeof(*ranges); r++)
            haul_warning("%s: %s, %ss %" PRIu64 " to %" PRIu64, words[outcome],
                         ranges[r].origin->name, ranges[r].origin->unit, ranges[r].first,
                         ranges[r].last);
        haul_putf(&text, "\ndetail: Connection %zu, with %" PRIu64 " rows: %s", i + 1,
                  senders[i].account.stored, words[outcome]);
        if (outcome != COMMITTED)
            haul_putf(&text, ": %s", haul_server_message(connection, results[i]));
    }
    haul_throw(HAUL_EXIT_PARTIAL, "%s%s",
               count > 1 ? "the commit did not succeed on every connection"
                         : "the connection was lost during the commit",
               text.data);
}

void
haul_commit_senders(const haul_sender *senders, size_t count)
{
    PGresult *results[HAUL_MAX_CONNECTIONS] = {0};
    size_t outcomes[UNKNOWN + 1] = {0};

    /* A connection that died while it was idle must show before any other commits. */
    for (size_t i = 0; i < count; i++)
        haul_run(senders[i].stream.connection, "SELECT");

    haul_progress_phase("committing");
    haul_interrupt_hold();
    for (size_t i = 0; i < count; i++)
        (void) PQsendQuery(senders[i].stream.connection, "COMMIT");
    for (size_t i = 0; i < count; i++)
    {
        PGconn *connection = senders[i].stream.connection;
        PGresult *rest;

        results[i] = PQgetResult(connection);
        while ((rest = PQgetResult(connection)) != NULL)
            PQclear(rest);
        outcomes[outcome_of(connection, results[i])]++;
    }
    if (outcomes[ROLLED_BACK] == count)
        haul_throw_server_error(senders[0].stream.connection, results[0], NULL);
    if (outcomes[COMMITTED] < count)
        throw_partial_commit(senders, count, results);
    for (size_t i = 0; i < count; i++)
        PQclear(results[i]);
}
