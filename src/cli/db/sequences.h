/*
 * sequences.h: the sequences behind a table's serial and identity columns.
 */
#ifndef HAUL_SEQUENCES_H
#define HAUL_SEQUENCES_H

#include "cli/db/destination.h"

/*
 * Warns of each sequence that is behind the values in its loaded column or, with `reset`, advances
 * the sequence.  All the connections are asked, since each sees only its own uncommitted rows.
 */
void haul_sequences_check(const haul_destination *destination, PGconn *const *connections,
                          size_t count, bool reset);

/*
 * Makes a rollback undo all use of the table's sequences, for --dry-run.  This leaves out sequences
 * that the role does not own, and those of the columns flagged in `unused`.  Other sessions then
 * wait for the sequences until the transaction ends.
 */
void haul_sequences_make_transactional(const haul_destination *destination, PGconn *connection,
                                       const bool *unused);

#endif
