/*
 * account.h: counts each row of one connection as loaded, rejected or skipped.
 *
 * Rows that a rollback to a savepoint could still take back must not be counted.
 */
#ifndef HAUL_SEND_ACCOUNT_H
#define HAUL_SEND_ACCOUNT_H

#include "cli/send/copy_stream.h"

/* For connections that wait for each other, when a key is not known to be the cause. */
#define HAUL_DEADLOCK_MESSAGE                                                                      \
    "one of the load's connections had to wait for a lock that another holds"

/* One connection's COPY stream, with what is needed to count its rows and report its errors. */
typedef struct haul_account
{
    const haul_send_settings *settings;
    haul_copy_stream stream;
    size_t sender_count;       /* of the load */
    const haul_origin *origin; /* of the latest rows; NULL before the first */
    uint64_t stored;           /* rows that this connection has loaded */
    haul_buffer row_bytes;     /* of the row that is being rejected */

    /* Set by another thread before it cancels a statement that waits for another connection. */
    atomic_bool is_deadlocked;
} haul_account;

/*
 * Counts the rows of the stream's finished statements as loaded or skipped, and clears the stream's
 * totals.  Throws if the server stored another number than was sent, unless it may drop rows.
 */
void haul_account_copied(haul_account *account);

/* Skips or rejects what was never sent of rows [from, to): blank lines, and rows marked as bad. */
void haul_account_unsent(haul_account *account, const haul_encoded_chunk *chunk, size_t from,
                         size_t to);

/* Passes one row of a chunk to haul_reject(), which throws unless the row can be saved. */
void haul_account_reject(haul_account *account, const haul_encoded_chunk *chunk, size_t row,
                         haul_row_error why);

/* Throws an error of the stream's last statement, with its line of the input if it has one. */
_Noreturn void haul_account_throw(const haul_account *account, const PGresult *error);

#endif
