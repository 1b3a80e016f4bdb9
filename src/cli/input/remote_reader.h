/*
 * remote_reader.h: a table or query on another server, as a row reader.
 */
#ifndef HAUL_INPUT_REMOTE_READER_H
#define HAUL_INPUT_REMOTE_READER_H

#include "cli/db/destination.h"
#include "cli/input/row_reader.h"

/* The strings must outlast the remote table. */
typedef struct haul_remote_options
{
    const char *conninfo;
    const char *table, *query; /* one of them */
    const char *lock_timeout;  /* or NULL */
    bool never_prompt;
    bool as_csv; /* rejected rows are saved, and must be fit to edit and to load again */
} haul_remote_options;

/* A connection to the other server, and the columns of what is to be read there. */
typedef struct haul_remote_table haul_remote_table;

/* Connects, locks what is to be read, and learns its columns; or throws. */
haul_remote_table *haul_remote_table_open(const haul_remote_options *options);

/* Frees a haul_remote_table, which may be NULL.  The type suits haul_resource_remember(). */
void haul_remote_table_close(void *remote);

/* The statement that creates a table of those columns; from malloc.  `name` is already quoted. */
char *haul_remote_table_sql(const haul_remote_table *remote, const char *name);

/* Throws if the remote side reads the very table that `connection` is about to truncate. */
void haul_remote_table_check_apart(const haul_remote_table *remote, PGconn *connection,
                                   const haul_relation *truncated);

/*
 * Starts the COPY, and returns its reader, which throws rather than end early.  Once that has
 * finished, the connection is closed.  Close the reader before the remote table.
 */
haul_row_reader *haul_remote_table_read(haul_remote_table *remote,
                                        const haul_destination *destination);

/* ---- The old entry points ---- */

struct haul_request;
struct haul_load;
typedef struct haul_remote haul_remote;

/* Connects, and learns the columns. */
haul_remote *haul_remote_connect(const struct haul_request *request);

/* The statement that creates a table of those columns; from malloc.  table is already quoted. */
char *haul_remote_create_sql(const haul_remote *remote, const char *table);

/* Dies if the source reads the very table that the load is about to lock against readers. */
void haul_remote_check_apart(const haul_remote *remote, const struct haul_load *load);

/* Starts the COPY.  The input's source dies rather than end early. */
struct haul_input *haul_remote_open(haul_remote *remote, const struct haul_load *load);

/* Once the input has ended: dies unless the source sent that many rows.  Disconnects. */
void haul_remote_finish(haul_remote *remote, uint64_t rows);

#endif
