/*
 * loop.h: the main thread's loop over the chunks of a COPY FROM.
 */
#ifndef HAUL_SERVER_COPY_FROM_LOOP_H
#define HAUL_SERVER_COPY_FROM_LOOP_H

#include "server/copy/from/executor.h"

/* Gives every row of the input to the executor, closes the input, and finishes the writer. */
void haul_copy_rows(haul_copy_plan *plan, haul_read_pipeline *input, haul_server_parser *parser,
                    haul_copy_executor *executor);

#endif
