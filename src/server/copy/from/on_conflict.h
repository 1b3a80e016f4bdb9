/*
 * on_conflict.h: COPY FROM with ON_CONFLICT, which gives its rows to an upsert.
 */
#ifndef HAUL_SERVER_COPY_FROM_ON_CONFLICT_H
#define HAUL_SERVER_COPY_FROM_ON_CONFLICT_H

#include "server/copy/from/executor.h"

/* Checks the statement's key and rights, before the input is opened. */
haul_upsert *haul_copy_upsert_begin(const haul_copy_plan *plan);

/* Reads the opened input, and runs the upsert to its end, with all its triggers. */
void haul_copy_upsert_rows(haul_upsert *upsert, haul_copy_plan *plan, haul_read_pipeline *input,
                           haul_server_parser *parser, Node *where, haul_load_size size);

#endif
