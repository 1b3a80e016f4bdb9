/*
 * restore.h: making a database from one of pg_dump's archives, for "restore" and "clone".
 *
 * All the DDL is written by PostgreSQL's pg_restore.  This layer decides when each statement runs,
 * and loads the rows, which come from the archive or from the caller's row source.
 * docs/internals/restore.md explains the order of the steps.
 */
#ifndef HAUL_RESTORE_RESTORE_H
#define HAUL_RESTORE_RESTORE_H

#include "cli/db/connect.h"

/* The most jobs.  A job of "clone" has two connections, and an interrupt must cancel them all. */
#define HAUL_RESTORE_MOST_JOBS 30

typedef struct haul_restore_options
{
    haul_login login; /* the target; haul_login_flags sets it */
    int64_t jobs;     /* the caller sets this to 1 before parsing */
    bool clean;
    bool if_exists;
    bool no_owner;
    bool no_acl;
    bool resume;
    haul_strings schemas; /* -n and -t are pg_restore's: whole names, and not patterns */
    haul_strings tables;
    const char *bindir; /* where PostgreSQL's programs are; NULL for PATH */
} haul_restore_options;

/* The flags for all of a haul_restore_options but its login. */
extern const haul_flag haul_restore_flags[];

/* Throws with HAUL_EXIT_USAGE if the parsed options make no sense together. */
void haul_restore_check_options(const haul_restore_options *options);

/* A table whose rows the caller supplies.  A partitioned one stands for all its partitions. */
typedef struct haul_source_table
{
    const char *schema; /* in the archive's encoding, and not quoted */
    const char *name;
    const char *columns;      /* for COPY, such as "(a, \"B\")"; or "" */
    const char *copy_options; /* such as "FORMAT binary", or NULL; read after before_rows() */
    uint64_t bytes;           /* roughly; large tables are begun first */
    size_t most_parts;        /* into how many parts the rows can be divided; 0 counts as 1 */
    void *context;            /* the caller's */
    bool is_selected;         /* set before before_rows(): the options select this table */
} haul_source_table;

/* One call's share of a table: part `part`, from 0, of `part_count`. */
typedef struct haul_source_request
{
    const haul_source_table *table;
    size_t part;
    size_t part_count; /* at most table->most_parts; with 1, the whole table is wanted */
    size_t job;        /* below options.jobs; no two calls at one time have the same */
    PGconn *target;
} haul_source_request;

/*
 * Rows from elsewhere than the archive.  The functions may throw, and those with a request run on
 * the jobs' threads.  A table is passed over if the options select no such table from the archive,
 * or if an earlier run has completed it.
 */
typedef struct haul_row_source
{
    haul_source_table *tables;
    size_t table_count;
    void *context;

    /*
     * Called, unless NULL, on the caller's thread and outside a transaction, when the tables exist
     * and before any request.  A run that has to start over calls it a second time.
     */
    void (*before_rows)(void *context, PGconn *target);

    /*
     * Asked under --resume, unless NULL, of each table that an earlier run has completed, and
     * outside a transaction.  A table that is not current is emptied and loaded again.
     */
    bool (*is_current)(void *context, const haul_source_request *request);

    /*
     * Sends the rows with haul_restore_put_rows() to a COPY that has begun, and does not end that
     * COPY.  Returns how many rows it sent; the load fails unless the target has stored as many.
     * After a deadlock in the target, the same request may be made again.
     */
    uint64_t (*send_rows)(void *context, const haul_source_request *request);

    /*
     * Called, unless NULL, when all `rows` of a table are stored, within the transaction that
     * records the table as complete.  The search path of request->target is empty.
     */
    void (*after_table)(void *context, const haul_source_request *request, uint64_t rows);

    /*
     * Called, unless NULL, on the caller's thread and outside a transaction, when every step is
     * complete and before the record of the steps is dropped.
     */
    void (*at_end)(void *context, PGconn *target);
} haul_row_source;

/* Sends some bytes of a request's rows, and counts them for the progress display.  May throw. */
void haul_restore_put_rows(const haul_source_request *request, const char *data, size_t length);

typedef struct haul_restore_task
{
    const char *command; /* "restore" or "clone", for messages */
    const char *archive; /* the path of a custom or a directory archive */
    haul_restore_options *options;
    const haul_row_source *source; /* or NULL.  The archive must not have these tables' rows. */

    /*
     * --resume goes on only with a run that had the same identity, the same DDL and the same
     * selecting options.  NULL stands for the archive's own: its database and when it was made.
     */
    const char *identity;

    /*
     * The archive has been made anew since the interrupted run, so --resume must restore its large
     * objects and refresh its materialized views again.  Sequences are always set again.
     */
    bool has_newer_values;
} haul_restore_task;

/*
 * Connects to the target, does all that the archive and the source hold, and prints the summary.
 * Throws on a failure, having said what is complete.
 */
void haul_restore(const haul_restore_task *task);

#endif
