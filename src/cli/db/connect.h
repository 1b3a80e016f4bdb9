/*
 * connect.h: connections to the server, and statements on them.
 *
 * The folder db/ is the command's knowledge of PostgreSQL, and knows nothing of files or formats.
 * A load uses its files in this order:
 *
 *     connect.c       opens connections, runs statements and quotes values
 *     relation.c      finds the table that a name stands for, and locks it
 *     table.c         reads the columns of a table or a query
 *     destination.c   adds what matters for loading: triggers, keys, privileges
 *     references.c    lists the foreign keys that refer to the destination
 *     deferral.c      chooses the deferred constraints that can be checked early
 *     server_error.c  says whether an error is about a row, and which
 *     sequences.c     compares sequences with the loaded values
 *     table_order.c   orders tables by their foreign keys, and defers the keys of cycles
 *     rebuild.c       drops the indexes and keys of empty tables, and makes them again
 *
 * Apart from these, snapshot.c serves a dump or a clone of many tables, and lock_waits.c the
 * progress line's thread.  A connection is used by one thread at a time.  The functions throw the
 * server's errors (see failure.h), except haul_exec() and haul_savepoint_exec(), which return them.
 *
 * Two hazards shape the SQL here.  A pooler may give each transaction another server session, so
 * settings are changed with SET LOCAL, and no prepared statement, temporary table or lock is kept
 * past a commit.  And the search path is the user's, so catalogs are named with their schema.
 */
#ifndef HAUL_CONNECT_H
#define HAUL_CONNECT_H

#include "cli/common/arena.h"
#include "cli/common/flags.h"

#include <libpq-fe.h>

/* Where to connect, and as whom.  A NULL string leaves the choice to libpq. */
typedef struct haul_login
{
    const char *dbname; /* a name, a connection string or a URI */
    const char *host;
    const char *port;
    const char *user;
    bool never_prompt;
    bool always_prompt;
    char *password; /* from malloc; once typed, the password serves later connections too */
} haul_login;

/* -d, -h, -p, -U, -w and -W, for a haul_login. */
extern const haul_flag haul_login_flags[];

/*
 * Connects as psql would, with UTF-8 as the client encoding.  An interrupt cancels the connection's
 * statement.  The connection is a remembered resource, so the end of haul_try() closes it.
 */
PGconn *haul_connect(haul_login *login);

/*
 * Opens one more connection to the server that `first` has reached, and runs begin_sql there unless
 * that is NULL.  Returns NULL if a pooler or a load balancer leads the new connection to another
 * server.  `first` must be between the statements of a transaction, which ties it to its server.
 */
PGconn *haul_connect_beside(PGconn *first, const char *begin_sql);

/* Connects to another server, with the options and the password that `first` has. */
PGconn *haul_connect_elsewhere(PGconn *first, const char *host, const char *port);

/* Returns text, from malloc, that differs for any two servers or databases, and after a restart. */
char *haul_server_identity(PGconn *connection);

/* Whether the connection now leads to the server that haul_server_identity() described so. */
bool haul_reaches_server(PGconn *connection, const char *identity);

/* Closes a connection without waiting for the server, which rolls back any open transaction. */
void haul_disconnect(PGconn *connection);

/* These quote a name or a string constant for SQL, with libpq.  The results are from malloc. */
char *haul_sql_name(PGconn *connection, const char *name);
char *haul_sql_literal(PGconn *connection, const char *value);

/* Appends haul_sql_literal() to a buffer. */
void haul_put_sql_literal(PGconn *connection, haul_buffer *sql, const char *value);

/*
 * These make the text of an array, for a parameter.  The first adds an item to a buffer that began
 * empty, and the second returns the array so far, which lasts until the buffer changes.
 */
void haul_put_array_item(haul_buffer *array, const char *item);
const char *haul_array_text(const haul_buffer *array);

/* Appends " keyword='value'" to a connection string. */
void haul_put_conninfo_option(haul_buffer *conninfo, const char *keyword, const char *value);

/*
 * Runs one statement with `count` text parameters (NULL for null).  Throws if the statement fails.
 * The caller clears the result.
 */
PGresult *haul_query(PGconn *connection, const char *sql, int count, ...);

/*
 * Formats one or more statements, whose arguments the caller has quoted, and runs them.  Returns
 * the last result unchecked, even if it is an error: the caller must check it and clear it.  Use
 * haul_queryf() or haul_run() unless an error is expected.
 */
PGresult *haul_exec(PGconn *connection, const char *format, ...) haul_printf(2);

/* As haul_exec(), but throws an error rather than return it.  The caller clears the result. */
#define haul_queryf(connection, ...)                                                               \
    haul_check_result(connection, haul_exec(connection, __VA_ARGS__))

/*
 * Begins a savepoint, and then does as haul_exec().  haul_savepoint_end() must follow, which keeps
 * or undoes what was done since.  Savepoints nest.
 */
#define haul_savepoint_exec(connection, ...)                                                       \
    (haul_savepoint_begin(connection), haul_exec(connection, __VA_ARGS__))
void haul_savepoint_begin(PGconn *connection);
void haul_savepoint_end(PGconn *connection, bool keep);

/*
 * Each of these clears a result, and returns one thing from it.  haul_take_count() returns the
 * number of rows in the command tag, or 0 if the tag has none.  haul_take_number() returns the
 * first value as an integer.  haul_take_value() returns the first value as a string from malloc, or
 * NULL if there is no row or the value is null.
 */
uint64_t haul_take_count(PGresult *result);
int64_t haul_take_number(PGresult *result);
char *haul_take_value(PGresult *result);

/* Makes a result a remembered resource (see failure.h), and returns it. */
PGresult *haul_remember_result(PGresult *result);

/*
 * Shorthands that throw on an error, and leave no result to clear.  haul_run() takes the arguments
 * of haul_exec(), and returns how many rows the last statement returned or changed.  The other two
 * take the arguments of haul_query(), and return the first value as haul_take_value() does, or
 * whether there is any row.
 */
#define haul_run(...) haul_take_count(haul_queryf(__VA_ARGS__))
#define haul_query_value(...) haul_take_value(haul_query(__VA_ARGS__))
#define haul_query_finds(...) (haul_take_count(haul_query(__VA_ARGS__)) > 0)

/* Whether a result is that of a command or a query that has succeeded. */
bool haul_is_success(const PGresult *result);

/* Returns a result for which haul_is_success() holds, and throws the error of any other. */
PGresult *haul_check_result(PGconn *connection, PGresult *result);

/* Throws the connection's error unless a function of libpq's has succeeded. */
void haul_check_libpq(PGconn *connection, bool succeeded);

/* These read a boolean and an integer from a result in text form.  A null reads as false, or 0. */
bool haul_truth_at(const PGresult *result, int row, int field);
int64_t haul_number_at(const PGresult *result, int row, int field);

/* Copies a value of a result into an arena.  A null reads as "". */
#define haul_text_at(arena, ...) haul_arena_format(arena, "%s", PQgetvalue(__VA_ARGS__))

/* Starts a COPY from or to the client, or throws. */
void haul_start_copy(PGconn *connection, const char *sql);

/*
 * Waits for the result of a COPY whose data has ended, and returns its count of rows.  Throws if
 * the COPY has failed.
 */
uint64_t haul_copy_count(PGconn *connection);

/*
 * Throws the result's error or, without one, the connection's.  The exit status follows from the
 * SQLSTATE.  The message starts with "SUBJECT: " unless `subject` is NULL.
 */
_Noreturn void haul_throw_server_error(PGconn *connection, const PGresult *result,
                                       const char *subject);

/*
 * Returns the message of the result's error or else the connection's, with any detail and hint on
 * further lines, from malloc.
 */
char *haul_server_message(PGconn *connection, const PGresult *result);

/* Whether the result's SQLSTATE starts with one of the prefixes, which spaces separate. */
bool haul_state_is(const PGresult *result, const char *prefixes);

/*
 * An SQL condition: the pg_haul extension is loaded and switched on.  pg_settings leaves out a
 * setting that is only a placeholder, with no library behind it.
 */
#define HAUL_EXTENSION_IS_ON_SQL                                                                   \
    "(SELECT pg_catalog.count(*) = 2 FROM pg_catalog.pg_settings"                                  \
    " WHERE name IN ('pg_haul.enabled', 'pg_haul.allow') AND setting = 'on')"

/* Whether this session's COPY goes through the extension, which another hook can prevent. */
bool haul_has_extension(PGconn *connection);

#endif
