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
void haul_remote_table_close(void *self);

/* The columns of what is to be read. */
const haul_table *haul_remote_table_columns(const haul_remote_table *remote);

/*
 * Throws if the remote side reads the very table that `connection` is about to lock against
 * readers: for --truncate if `truncates` is set, and otherwise for --rebuild-indexes.
 */
void haul_remote_table_check_apart(const haul_remote_table *remote, PGconn *connection,
                                   const haul_relation *locked, bool truncates);

/*
 * Starts the COPY on the other server, and returns its reader, which throws rather than end early.
 * The reader's finish() closes the connection.  Close the reader before the remote table.
 */
haul_row_reader *haul_remote_table_read(haul_remote_table *remote,
                                        const haul_destination *destination,
                                        const haul_column_list *wanted);

#endif
