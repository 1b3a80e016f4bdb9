/*
 * precheck.h: asks the server about the values in chunks' precheck_now, before their rows are sent.
 */
#ifndef HAUL_SEND_PRECHECK_H
#define HAUL_SEND_PRECHECK_H

#include "cli/send/encode.h"

/*
 * Marks the rows whose unconverted values the server refuses, in the server's words, and leaves the
 * others fit to send.  This covers the first chunk, and as many of the `count` as suit one round
 * trip.  Returns false if the question failed, which has aborted the current savepoint.
 */
bool haul_precheck(PGconn *connection, haul_encoded_chunk *chunks, size_t count,
                   haul_encoder *encoder);

#endif
