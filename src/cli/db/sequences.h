/*
 * sequences.h: the sequences behind a table's serial and identity columns.
 */
#ifndef HAUL_SEQUENCES_H
#define HAUL_SEQUENCES_H

#include "cli/db/destination.h"

/*
 * Warns of each sequence that is behind the values in its loaded column or, with reset, moves it
 * on.  Each of the connections sees its own uncommitted rows.
 */
void haul_sequences_check(const haul_destination *destination, PGconn *const *connections,
                          size_t count, bool reset);

/*
 * Makes a rollback undo the use of the sequences that the user owns, but for those of the columns
 * flagged in `unused`.  Other sessions then wait for these sequences until the transaction ends.
 */
void haul_sequences_shield(const haul_destination *destination, PGconn *connection,
                           const bool *unused);

#endif
