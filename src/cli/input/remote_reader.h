/*
 * remote_reader.h: a table or query on another server, as an input.
 */
#ifndef HAUL_INPUT_REMOTE_READER_H
#define HAUL_INPUT_REMOTE_READER_H

#include "cli/commands/load/load.h"

typedef struct haul_remote haul_remote;

/* Connects, and learns the columns. */
haul_remote *haul_remote_connect(const haul_request *request);

/* The statement that creates a table of those columns; from malloc.  table is already quoted. */
char *haul_remote_create_sql(const haul_remote *remote, const char *table);

/* Dies if the source reads the very table that the load is about to lock against readers. */
void haul_remote_check_apart(const haul_remote *remote, const haul_load *load);

/* Starts the COPY.  The input's source dies rather than end early. */
haul_input *haul_remote_open(haul_remote *remote, const haul_load *load);

/* Once the input has ended: dies unless the source sent that many rows.  Disconnects. */
void haul_remote_finish(haul_remote *remote, uint64_t rows);

#endif
