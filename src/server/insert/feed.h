/*
 * feed.h: takes over the storing of a query's rows, once they have proved many.
 *
 * A statement's rows go to the server, then to the table writer, and to the server again if the
 * writer meets a row that it cannot put on pages.  Any of the three parts can be empty.
 */
#ifndef HAUL_SERVER_INSERT_FEED_H
#define HAUL_SERVER_INSERT_FEED_H

#include "executor/execdesc.h"

#include "server/writer/context.h"

/* The rows that the server has stored so far.  It starts zeroed. */
typedef struct haul_first_rows
{
    uint64 rows;
    uint64 bytes; /* an estimate */
} haul_first_rows;

/* Counts a row that the server stores. */
void haul_first_rows_add(haul_first_rows *first, TupleTableSlot *slot);

/* Whether the rows have reached pg_haul.min_bytes. */
bool haul_first_rows_are_many(const haul_first_rows *first);

/* Why the settings leave all these statements to the server, or NULL. */
const char *haul_reason_against_feeds(void);

/* Shows in haul.last_steps() why the server ran a whole statement, if that was a large one. */
void haul_record_stock_statement(const QueryDesc *query, const Plan *source, const char *table,
                                 const char *reason);

typedef struct haul_feed haul_feed;

/*
 * Makes a feed that lasts as long as the statement's executor state, and that haul.last_steps()
 * shows under the name `table`.  Either haul_feed_open() or haul_feed_hand_back() must follow.
 */
haul_feed *haul_feed_create(EState *estate, const char *table, haul_first_rows first);

/*
 * Starts the writer, or hands the statement back.  `top` is the top node of the statement's plan,
 * and `row` describes its rows.  Of the options, the caller sets modify, routing, command and
 * insert_options.  From here to haul_feed_finish(), the caller runs under haul_run_guarded().
 */
void haul_feed_open(haul_feed *feed, PlanState *top, TupleDesc row, haul_writer_options options);

/* Leaves all further rows to the server, after the writer has stored those that it holds. */
void haul_feed_hand_back(haul_feed *feed, const char *reason);

/* Takes a row, or returns false if the server has to store it.  The slot is left as it was. */
bool haul_feed_row(haul_feed *feed, TupleTableSlot *slot);

/* Has the writer store the rows that it holds, and returns how many it has taken in all. */
uint64 haul_feed_finish(haul_feed *feed);

/* For the guard's clean-up: makes haul.last_steps() show the feed.  Raises nothing. */
void haul_feed_clean_up(haul_feed *feed);

#endif
