/*
 * connect.h: connections with psql's habits, and statements on them.
 *
 * A pooler may give each transaction another server session.  So commands change settings with
 * SET LOCAL, and keep no prepared statement, temporary table or lock past a commit.
 */
#ifndef HAUL_CONNECT_H
#define HAUL_CONNECT_H

#include "cli/common/flags.h"

#include <libpq-fe.h>

typedef struct haul_login
{
    const char *dbname; /* a name, a connection string or a URI */
    const char *host;
    const char *port;
    const char *user;
    bool never_prompt;
    bool always_prompt;
    char *password; /* once typed, it serves later connections too */
} haul_login;

/* -d, -h, -p, -U, -w and -W, for a haul_login. */
extern const haul_flag haul_login_flags[];

/* Connects or dies.  The client encoding is UTF-8.  An interrupt cancels what it is running. */
PGconn *haul_connect(haul_login *login);

/*
 * Opens one more connection to the server that `first` has reached, and runs begin_sql on it unless
 * that is NULL.  Returns NULL if a pooler or a load balancer leads it to another server.  `first`
 * must be in a transaction, which ties it to its server, and between statements.
 */
PGconn *haul_connect_beside(PGconn *first, const char *begin_sql);

/* Text that differs for any two servers or databases, and after a restart; from malloc. */
char *haul_server_identity(PGconn *connection);
bool haul_reaches_server(PGconn *connection, const char *identity);

void haul_disconnect(PGconn *connection);

/* Runs one statement with that many text parameters (NULL for null), or dies.  Clear the result. */
PGresult *haul_query(PGconn *connection, const char *sql, int count, ...);

/* As haul_query(), but gives the first value as a string from malloc; NULL if none, or null. */
char *haul_query_value(PGconn *connection, const char *sql, int count, ...);

/* A boolean and an integer of a result in text form.  A null is false, or 0. */
bool haul_truth_at(const PGresult *result, int row, int field);
int64_t haul_number_at(const PGresult *result, int row, int field);

/* Runs statements, or dies.  Returns the last one's row count.  The caller quotes the arguments. */
uint64_t haul_run(PGconn *connection, const char *format, ...) haul_printf(2);

/* Starts a COPY from or to the client, or dies. */
void haul_start_copy(PGconn *connection, const char *sql);

/* After a COPY's data has ended: its row count, or death. */
uint64_t haul_copy_count(PGconn *connection);

/*
 * Dies with the result's error or, without one, the connection's, after "SUBJECT: " if subject is
 * not NULL.  The exit status follows from the SQLSTATE.
 */
_Noreturn void haul_die_server(PGconn *connection, const PGresult *result, const char *subject);

/* The exit status for that error, and its message with any detail and hint, from malloc. */
haul_exit haul_server_status(PGconn *connection, const PGresult *result);
char *haul_server_message(PGconn *connection, const PGresult *result);

/* Whether the result's SQLSTATE starts with prefix. */
bool haul_state_is(const PGresult *result, const char *prefix);

/*
 * Whether the pg_haul extension is loaded and switched on.  pg_settings leaves out a setting that
 * is only a placeholder, with no library behind it.
 */
#define HAUL_EXTENSION_IS_ON_SQL                                                                   \
    "(SELECT pg_catalog.count(*) = 2 FROM pg_catalog.pg_settings"                                  \
    " WHERE name IN ('pg_haul.enabled', 'pg_haul.allow') AND setting = 'on')"

/* Whether this session's COPY goes through the extension, which it does not behind another hook. */
#define HAUL_HAS_EXTENSION_SQL                                                                     \
    "(" HAUL_EXTENSION_IS_ON_SQL                                                                   \
    " AND (pg_catalog.current_setting('pg_haul.behind_hook', true) = 'on'"                         \
    "   AND pg_catalog.current_setting('pg_haul.bypass_hooks', true) = 'off') IS NOT TRUE)"
bool haul_has_extension(PGconn *connection);

#endif
