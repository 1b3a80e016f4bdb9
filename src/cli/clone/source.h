/*
 * source.h: read-only connections to the source, which all see one snapshot.
 *
 * The leader holds the snapshot and a lock on every table until the end.  Each job has a
 * connection of its own, which holds a table's lock only while it reads that table.
 */
#ifndef HAUL_CLONE_SOURCE_H
#define HAUL_CLONE_SOURCE_H

#include "cli/clone/clone.h"
#include "cli/clone/table_list.h"

#include <pthread.h>

/* Makes values print so that any server reads them back exactly.  Compare setup_connection(). */
#define HAUL_CLONE_OUTPUT_SQL                                                                      \
    "SET LOCAL search_path = ''; SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres;"   \
    "SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL TimeZone = 'UTC';"  \
    "SET LOCAL quote_all_identifiers = off; SET LOCAL row_security = off;"

/* The connections' client encoding is the source's own.  The members are for reading only. */
typedef struct haul_clone_source
{
    haul_login login;
    PGconn *leader;
    pthread_mutex_t leader_mutex; /* held by a job that reads on the leader's connection */
    PGconn *jobs[HAUL_RESTORE_MOST_JOBS];
    const char *encoding;
    const char *snapshot;
    haul_clone_selection selection;
    haul_clone_tables tables;
    haul_arena arena;
} haul_clone_source;

/* Connects the leader.  The result is a remembered resource, and so are its connections. */
haul_clone_source *haul_clone_source_connect(const haul_clone_options *options);

/* Throws if writing to the target would change the source.  Call this before the next function. */
void haul_clone_source_check_apart(const haul_clone_source *source, PGconn *target);

/* Takes or imports the snapshot, lists and locks the tables, and connects the jobs. */
void haul_clone_source_begin(haul_clone_source *source, const haul_clone_options *options);

/*
 * Returns a connection on which a job can read the table without waiting for a lock.  Call
 * haul_clone_source_end_read() afterwards, which also undoes any SET LOCAL, and throws if the name
 * has led to another table, or to other partitions.
 */
PGconn *haul_clone_source_begin_read(haul_clone_source *source, size_t job,
                                     const haul_clone_table *table);
void haul_clone_source_end_read(haul_clone_source *source, PGconn *connection,
                                const haul_clone_table *table);

/*
 * Ends the leader's transaction.  Throws if it had ended early, and so had lost the locks, or if
 * the labels of an enum have changed places.
 */
void haul_clone_source_end(haul_clone_source *source);

#endif
