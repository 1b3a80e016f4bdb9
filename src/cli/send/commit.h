/*
 * commit.h: commits the transactions of a load's senders, as nearly at once as can be.
 */
#ifndef HAUL_SEND_COMMIT_H
#define HAUL_SEND_COMMIT_H

#include "cli/send/sender.h"

/*
 * Commits the finished senders, or throws and says which rows have landed.  Interrupts are held
 * from here on; see interrupt.h.
 */
void haul_commit_senders(const haul_sender *senders, size_t count);

#endif
