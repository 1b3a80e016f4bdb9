/*
 * sequence.h: draws many numbers from a sequence at once; and an overview of this folder.
 *
 * This folder makes the values of the commonest volatile defaults in bulk, for any statement:
 * sequence.c those of nextval() and identity columns, and uuid.c those of gen_random_uuid().
 *
 * The server has no call that draws a range.  Of a long draw, the first and the last number come
 * from nextval_internal(), because its test of rights and its state for currval() and lastval() are
 * private.  The numbers between are taken by moving the sequence's page on, under its content lock
 * and with the server's own WAL record.
 *
 * The hazard is that a drawn number cannot be given back.  So a caller draws only for rows that are
 * certain to ask for a number, and only if no code that runs meanwhile can use the sequence; see
 * ../writer/sequence_users.h.
 */
#ifndef HAUL_SERVER_DEFAULTS_SEQUENCE_H
#define HAUL_SERVER_DEFAULTS_SEQUENCE_H

#include "nodes/primnodes.h"

/* An expression that takes a sequence's next number. */
typedef struct haul_nextval
{
    Oid sequence;
    Oid type;         /* of the result: int2, int4 or int8 */
    bool is_identity; /* needs no right to the sequence, and has no cast that could fail */
} haul_nextval;

/*
 * Recognizes a planned expression: an identity column's, or nextval() of a constant, perhaps cast
 * to int2 or int4.  Reads no catalog.
 */
bool haul_is_nextval(const Expr *expression, haul_nextval *call);

/* Whether the sequence has a CACHE above 1, so that a draw asks the server for every number. */
bool haul_sequence_is_cached(const haul_nextval *call);

/*
 * Returns how many numbers, up to `wanted`, come before a limit of the sequence or of the type.  At
 * 0 the caller lets the server evaluate the expression, which then cycles or fails.  This locks the
 * sequence until the transaction ends, as nextval() does.
 */
size_t haul_sequence_room(const haul_nextval *call, size_t wanted);

/*
 * Does what evaluating the expression `count` times would do, errors included.  A caller that has
 * asked for the room gets an error only for the first number, unless another session has used the
 * room up since.
 */
void haul_sequence_draw(const haul_nextval *call, int64 *numbers, size_t count);

#endif
