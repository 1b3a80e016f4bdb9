/*
 * sender.h: one connection's share of the rows.  Every row given to a sender is counted as loaded,
 * rejected or skipped by the time that the sender is drained.  One thread at a time.
 */
#ifndef HAUL_SEND_SENDER_H
#define HAUL_SEND_SENDER_H

#include "cli/db/deferral.h"
#include "cli/send/bisect.h"

typedef struct haul_sender
{
    haul_account account;
    haul_bisector *bisector; /* holds nothing unless the settings say to bisect */

    /* With several senders, the ranges of lines that this one was given, for a failed commit. */
    haul_buffer ranges;
} haul_sender;

/* Sets up one of `count` senders, which must stay where it is until it is closed. */
void haul_sender_open(haul_sender *sender, PGconn *connection, const haul_send_settings *settings,
                      size_t count);
void haul_sender_close(haul_sender *sender);

/* Arranges when deferrable constraints are checked.  Call this at the start of each transaction. */
void haul_sender_begin(haul_sender *sender);

/*
 * Sends the chunk's rows [from, to).  If `to` is its row_count, the chunk may be swapped for a
 * spent one.  Throws at a bad row, unless that can be set aside.
 */
void haul_sender_send(haul_sender *sender, haul_encoded_chunk *chunk);

/*
 * Sends the rows that are held, ends the open COPY, and counts its rows.  The connection can then
 * run other statements.  Throws if the server refuses a row that cannot be set aside.
 */
void haul_sender_drain(haul_sender *sender);

/*
 * Drains the sender of a load that is about to fail, so as to throw for any earlier bad row.  An
 * upsert's statement is left open, to be cancelled.
 */
void haul_sender_abandon(haul_sender *sender);

/*
 * Drains the sender, and checks the deferred constraints, so that its commit can hardly fail.  If
 * other tables follow in the transaction, some checks wait for haul_check_all_deferred().
 */
void haul_sender_finish(haul_sender *sender);

/* Runs every deferred check of a transaction that has filled several tables, or throws. */
void haul_check_all_deferred(PGconn *connection, bool saves_rejects);

/*
 * Commits the connections, after haul_sender_finish().  If all roll back, this throws the server's
 * error.  If only some commit, or an outcome is unknown, it lists each connection's outcome and
 * throws HAUL_EXIT_PARTIAL.  Interrupts stay postponed after the return; see haul_interrupt_hold().
 */
void haul_commit_senders(const haul_sender *senders, size_t count);

/* The same for one connection, whose senders have stored that many rows and are closed. */
void haul_commit_connection(PGconn *connection, uint64_t rows);

#endif
