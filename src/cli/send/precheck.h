/*
 * precheck.h: asks the server about the values in chunks' precheck_now, before their rows are sent.
 */
#ifndef HAUL_SEND_PRECHECK_H
#define HAUL_SEND_PRECHECK_H

#include "cli/send/encode.h"

/*
 * Marks as bad, with the server's message, the rows whose unconverted values the server refuses.  A
 * chunk that left out a value of a row that is still good is encoded again with `encoder`.
 *
 * This covers the first chunk, and as many more of the `count` as suit one round trip, and empties
 * their precheck_now.  Returns false if the query failed; the caller must then roll back to its
 * savepoint.
 */
bool haul_precheck(PGconn *connection, haul_encoded_chunk *chunks, size_t count,
                   haul_encoder *encoder);

#endif
