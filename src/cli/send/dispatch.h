/*
 * dispatch.h: moves the rows of a load's inputs to its senders, one input after another.
 *
 *     haul_dispatch_begin()
 *     while (!haul_dispatch_rows())
 *         the caller may commit
 *     haul_dispatch_end()
 */
#ifndef HAUL_SEND_DISPATCH_H
#define HAUL_SEND_DISPATCH_H

#include "cli/send/connection_pool.h"

typedef struct haul_dispatcher haul_dispatcher;

/*
 * Creates the dispatcher, which is a remembered resource (see failure.h).  It adds the rows that it
 * hands on to settings->counts->read.  total_bytes is the size of all the inputs, for the progress
 * line; or 0.
 */
haul_dispatcher *haul_dispatcher_create(haul_connection_pool *pool,
                                        const haul_send_settings *settings, uint64_t total_bytes);

/*
 * Starts on the rows of an input that begin after that line.  The reader must have been remembered
 * before this call, so that a failure releases it later.
 */
void haul_dispatch_begin(haul_dispatcher *self, haul_row_reader *reader, const haul_origin *origin,
                         uint64_t after_line);

/*
 * Gives up to *allowed rows to the senders, and takes their number from *allowed.  Returns true at
 * the end of the input, or false if rows are left.  Sets *line to the last line of the input that
 * has been dealt with.
 */
bool haul_dispatch_rows(haul_dispatcher *self, uint64_t *allowed, uint64_t *line);

/*
 * Drains the senders, unless an upsert's statement is to go on with the next input.  The reader may
 * then be closed.  `bytes` is the input's size.
 */
void haul_dispatch_end(haul_dispatcher *self, uint64_t bytes);

/* A value of haul_copy_target's position column that is past all rows that have been read. */
int64_t haul_dispatch_next_position(const haul_dispatcher *self);

/* The input and line of the row that was sent with that position; `error` is left empty. */
haul_bad_row haul_dispatch_locate(const haul_dispatcher *self, int64_t position);

#endif
