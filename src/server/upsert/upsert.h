/*
 * upsert.h: puts rows into a table that may have their keys already; and an overview of upsert/.
 *
 * One real INSERT ... ON CONFLICT runs through the executor.  So the rights, the triggers, the
 * waits for other sessions and the errors are the server's.  That INSERT is spared the rows that
 * are proved to need nothing, and those that a later row of the same key replaces:
 *
 *   1. statement.c  writes the INSERT and starts it.  Its first fetch reads the whole input.
 *   2. filter.c     collects the rows in batches, sorts each batch by key, and judges each row:
 *        table.c        examines the table or a partition, and compares its rows
 *        search.c       finds sorted keys in the table's B-tree
 *        match.c        visits the table's rows that have those keys
 *        repeats.c      keeps every key, and tells at the end which rows are replaced
 *        spool.c        keeps the rows that need work
 *   3. upsert.c     gives the kept rows to the INSERT, in input order, and counts the outcomes.
 *                   If no other session can write, the new rows go to the table writer instead.
 *        update.c       makes the plainest updates, of the rows that match.c has found
 *
 * The hazard is that a row is judged some time before its turn, and is not locked.  Another session
 * may change a row that was found unchanged, which then counts as having happened afterwards.
 */
#ifndef HAUL_SERVER_UPSERT_UPSERT_H
#define HAUL_SERVER_UPSERT_UPSERT_H

#include "server/upsert/statement.h"
#include "server/writer/writer.h"

typedef struct haul_upsert haul_upsert;

/* What the caller does for an upsert. */
typedef struct haul_upsert_source
{
    /*
     * Runs after the BEFORE STATEMENT triggers.  Calls haul_upsert_open(), and then adds each row.
     */
    void (*read_rows)(void *owner, haul_upsert *upsert);

    /* An ErrorContextCallback's function that names the position's line, for the rows' errors. */
    void (*name_line)(void *owner);
    void *owner;
} haul_upsert_source;

/* Checks the key and the rights, and starts the INSERT.  Allocates in the current context. */
haul_upsert *haul_upsert_begin(const haul_upsert_clause *clause);

/* The INSERT's node, in whose executor state the caller may evaluate its own expressions. */
ModifyTableState *haul_upsert_node(const haul_upsert *upsert);

/*
 * Has the default of an omitted column evaluated just before each row is inserted.  The rows are
 * then added with a NULL there, and none is judged beforehand.  `attribute` counts from 0.
 */
void haul_upsert_delay_default(haul_upsert *upsert, int attribute, ExprState *expression);

/* Runs the statement to its end, under haul_run_guarded(). */
void haul_upsert_run(haul_upsert *upsert, haul_upsert_source source);

/*
 * Gets ready for rows, and returns the writer that may get the new ones later.  The caller may tell
 * it the load's size, but gives it no row.  The options that come from the executor are set here.
 */
haul_table_writer *haul_upsert_open(haul_upsert *upsert, haul_writer_options options);

/* These two are like haul_writer_add_run() and haul_writer_add_row(). */
void haul_upsert_add_run(haul_upsert *upsert, haul_tuple_run tuples, uint64 first_line,
                         const uint32 *lines);
void haul_upsert_add_row(haul_upsert *upsert, haul_pending_row row);

#endif
