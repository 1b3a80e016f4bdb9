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

/* Counts what the stream's finished statements did, and clears its totals. */
void haul_account_copied(haul_account *account);

/* Skips or rejects what was never sent of rows [from, to): blank lines, and rows marked as bad. */
void haul_account_unsent(haul_account *account, const haul_encoded_chunk *chunk, size_t from,
                         size_t to);

/* Rejects one row of a chunk for that reason. */
void haul_account_reject(haul_account *account, const haul_encoded_chunk *chunk, size_t row,
                         haul_row_error why);

/* Throws an error of the stream's last statement, with its line of the input if it has one. */
_Noreturn void haul_account_throw(const haul_account *account, const PGresult *error);

#endif
