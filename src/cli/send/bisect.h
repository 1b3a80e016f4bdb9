/*
 * bisect.h: how a sender sends rows when it must find those that the server refuses.
 */
#ifndef HAUL_SEND_BISECT_H
#define HAUL_SEND_BISECT_H

#include "cli/send/account.h"

typedef struct haul_bisector haul_bisector;

/* The bisector sends through the account's stream. */
haul_bisector *haul_bisector_create(haul_account *account);
void haul_bisector_free(haul_bisector *self);

/*
 * As haul_sender_send().  The rows may be held until haul_bisector_drain(), which must be called
 * before a chunk of another input is sent.
 */
void haul_bisector_send(haul_bisector *self, haul_encoded_chunk *chunk);

/* Sends and accounts for every row that is held, and releases the savepoint. */
void haul_bisector_drain(haul_bisector *self);

#endif
