/*
 * connect.c: connecting, running statements, and turning the server's errors into the command's.
 * No message here repeats a connection string, which may hold a password.
 */
#include "cli/db/connect.h"

#include "cli/common/interrupt.h"
#include "cli/db/lock_waits.h"
#include "cli/common/progress.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

/* libpgcommon's common/string.h needs this one macro from the server's c.h. */
#define pg_restrict restrict
#include <common/string.h>

#define MOST_PARAMETERS 16

/*
 * SQL that identifies a server and database by the server's start time.  The system identifier
 * would not do: a standby shares its primary's, and not every role may read it.
 */
#define IDENTITY_SQL                                                                               \
    "pg_catalog.concat_ws(' ', pg_catalog.current_database(),"                                     \
    " EXTRACT(epoch FROM pg_catalog.pg_postmaster_start_time()))"

#define FIELD(name) offsetof(haul_login, name)
const haul_flag haul_login_flags[] = {
    {"dbname", 'd', HAUL_FLAG_TEXT, FIELD(dbname), "CONNINFO",
     "database name, connection string or URI"},
    {"host", 'h', HAUL_FLAG_TEXT, FIELD(host), "HOST", "server host or socket directory"},
    {"port", 'p', HAUL_FLAG_TEXT, FIELD(port), "PORT", "server port"},
    {"username", 'U', HAUL_FLAG_TEXT, FIELD(user), "NAME", "user name"},
    {"no-password", 'w', HAUL_FLAG_SWITCH, FIELD(never_prompt), NULL, "never ask for a password"},
    {"password", 'W', HAUL_FLAG_SWITCH, FIELD(always_prompt), NULL, "ask for a password at once"},
    {0}};

/* Refuses a malformed connection string, which libpq's own message would quote. */
static void
check_connection_string(const char *dbname)
{
    PQconninfoOption *parsed;

    if (dbname == NULL || (strchr(dbname, '=') == NULL && strstr(dbname, "://") == NULL))
        return;
    parsed = PQconninfoParse(dbname, NULL);
    if (parsed == NULL)
        haul_throw(HAUL_EXIT_USAGE, "the connection string is not valid\nhint: Write it as "
                                    "\"host=H dbname=D user=U\" or as postgresql://U@H/D.");
    PQconninfoFree(parsed);
}

/* The terminal, its modes and the action for SIGINT, as they were before the password prompt. */
static int terminal;
static struct termios usual_modes;
static struct sigaction usual_action;

/*
 * Turns the terminal's echo on again, and passes the interrupt on.  The jump that
 * simple_prompt_extended() offers would miss an interrupt between the prompt and the read.
 */
static void
interrupt_prompt(int signal_number)
{
    tcsetattr(terminal, TCSAFLUSH, &usual_modes);
    sigaction(signal_number, &usual_action, NULL);
    (void) raise(signal_number);
}

/*
 * Reads login->password from the terminal.  Returns false if there is no terminal, since
 * simple_prompt() would then read the data on standard input.
 */
static bool
ask_for_password(haul_login *login)
{
    terminal = open("/dev/tty", O_RDONLY);
    if (terminal < 0)
        return false;
    tcgetattr(terminal, &usual_modes);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt_prompt}, &usual_action);
    login->password = simple_prompt("Password: ", false);
    sigaction(SIGINT, &usual_action, NULL);
    close(terminal);
    return true;
}

/* libpq's notice receiver: passes the server's warnings and notices on as the command's own. */
static void
relay_notice(void *unused, const PGresult *result)
{
    const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    bool warns = severity != NULL && strcmp(severity, "WARNING") == 0;

    (void) unused;
    haul_message(warns ? HAUL_MESSAGE_WARNING : HAUL_MESSAGE_NOTICE, "the server says: %s",
                 PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
}

static PGconn *
try_connect(const haul_login *login)
{
    /* As in psql, what the connection string says beats -h, -p and -U. */
    static const char *const keywords[] = {"host",
                                           "port",
                                           "user",
                                           "password",
                                           "dbname",
                                           "fallback_application_name",
                                           "client_encoding",
                                           NULL};
    const char *values[] = {login->host,   login->port, login->user, login->password,
                            login->dbname, "pg_haul",   "UTF8",      NULL};

    return haul_need(PQconnectdbParams(keywords, values, /* expand_dbname = */ true));
}

void
haul_put_conninfo_option(haul_buffer *conninfo, const char *keyword, const char *value)
{
    haul_putf(conninfo, " %s=", keyword);
    haul_put_escaped(conninfo, value, '\'', '\\');
}

/*
 * Returns a connection string, from malloc, with the connection's options and only the address that
 * the connection reached.  Unlike an array of keywords, a string can override the environment with
 * an empty value.
 */
static char *
pinned_conninfo(PGconn *connection)
{
    const char *const pinned[][2] = {{"host", PQhost(connection)},
                                     {"hostaddr", PQhostaddr(connection)},
                                     {"port", PQport(connection)},
                                     {"password", PQpass(connection)}};
    PQconninfoOption *options = haul_need(PQconninfo(connection));
    haul_buffer text = {0};

    for (const PQconninfoOption *option = options; option->keyword != NULL; option++)
    {
        const char *value = option->val;

        for (size_t i = 0; i < haul_lengthof(pinned); i++)
            if (strcmp(option->keyword, pinned[i][0]) == 0)
                value = pinned[i][1];
        if (value != NULL)
            haul_put_conninfo_option(&text, option->keyword, value);
    }
    PQconninfoFree(options);
    return text.data;
}

/* Has the progress line say whose lock the connection waits for. */
static void
show_lock_waits(PGconn *connection)
{
    /* Behind a pooler, PQbackendPID() is made up. */
    char *pid = haul_query_value(connection, "SELECT pg_catalog.pg_backend_pid()", 0);
    char *conninfo = pinned_conninfo(connection);

    haul_lock_waits_watch(connection, pid, conninfo);
    haul_progress_show_waits(haul_lock_waits_describe);
    free(conninfo);
    free(pid);
}

static void
release_connection(void *connection)
{
    haul_disconnect(connection);
}

/* Throws if a new connection has failed, and otherwise readies it for use by the command. */
static PGconn *
set_up(PGconn *connection)
{
    haul_resource_remember(connection, release_connection);
    haul_check_libpq(connection, PQstatus(connection) == CONNECTION_OK);
    PQsetNoticeReceiver(connection, relay_notice, NULL);
    haul_interrupt_watch(connection);
    if (haul_progress_is_wanted())
        show_lock_waits(connection);
    return connection;
}

PGconn *
haul_connect(haul_login *login)
{
    PGconn *connection;

    check_connection_string(login->dbname);
    if (login->always_prompt && login->password == NULL)
        ask_for_password(login);
    connection = try_connect(login);
    if (PQstatus(connection) != CONNECTION_OK && PQconnectionNeedsPassword(connection) &&
        !login->never_prompt && login->password == NULL && ask_for_password(login))
    {
        PQfinish(connection);
        connection = try_connect(login);
    }
    return set_up(connection);
}

char *
haul_server_identity(PGconn *connection)
{
    return haul_query_value(connection, "SELECT " IDENTITY_SQL, 0);
}

bool
haul_reaches_server(PGconn *connection, const char *identity)
{
    return haul_query_finds(connection, "SELECT WHERE " IDENTITY_SQL " = $1", 1, identity);
}

PGconn *
haul_connect_beside(PGconn *first, const char *begin_sql)
{
    char *identity = haul_server_identity(first);
    char *conninfo = pinned_conninfo(first);
    PGconn *connection = set_up(haul_need(PQconnectdb(conninfo)));
    bool same = haul_reaches_server(connection, identity);

    /* A pooler chooses the server anew for each transaction. */
    if (same && begin_sql != NULL)
    {
        haul_run(connection, "%s", begin_sql);
        same = haul_reaches_server(connection, identity);
    }
    free(conninfo);
    free(identity);
    if (same)
        return connection;
    haul_disconnect(connection);
    return NULL;
}

/* A later keyword replaces an earlier one. */
PGconn *
haul_connect_elsewhere(PGconn *first, const char *host, const char *port)
{
    char *pinned = pinned_conninfo(first);
    haul_buffer conninfo = {0};

    haul_putf(&conninfo, "%s", pinned);
    free(pinned);
    haul_put_conninfo_option(&conninfo, "host", host);
    haul_put_conninfo_option(&conninfo, "hostaddr", "");
    haul_put_conninfo_option(&conninfo, "port", port);
    return set_up(haul_need(PQconnectdb(haul_resource_keep(conninfo.data))));
}

void
haul_disconnect(PGconn *connection)
{
    haul_resource_forget(connection);
    haul_interrupt_forget(connection);
    haul_lock_waits_forget(connection);
    haul_progress_erase();

    /* In the middle of a COPY, PQfinish() could block while sending what libpq has buffered. */
    if (PQtransactionStatus(connection) == PQTRANS_ACTIVE)
        shutdown(PQsocket(connection), SHUT_RDWR);
    PQfinish(connection);
}

bool
haul_state_is(const PGresult *result, const char *prefixes)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

    for (const char *at = prefixes; state != NULL && *at != '\0'; at += strspn(at, " "))
    {
        size_t length = strcspn(at, " ");

        if (strncmp(state, at, length) == 0)
            return true;
        at += length;
    }
    return false;
}

/* The exit status for the error of a result or, without one, of the connection. */
static haul_exit
exit_status_of(PGconn *connection, const PGresult *result)
{
    if (haul_state_is(result, "22 23")) /* data_exception, integrity_constraint_violation */
        return HAUL_EXIT_DATA;
    if (haul_state_is(result, "55P03")) /* lock_not_available */
        return HAUL_EXIT_LOCKED;
    if (haul_state_is(result, "08 57P0")) /* connection_exception; a shutdown or an ended session */
        return HAUL_EXIT_CONNECTION;
    return PQstatus(connection) == CONNECTION_OK ? HAUL_EXIT_FAILED : HAUL_EXIT_CONNECTION;
}

char *
haul_server_message(PGconn *connection, const PGresult *result)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    haul_buffer text = {0};

    if (message == NULL)
        message = PQerrorMessage(connection);
    haul_putf(&text, "%s", message);
    if (text.length > 0 && text.data[text.length - 1] == '\n')
        text.data[--text.length] = '\0';
    if (detail != NULL)
        haul_putf(&text, "\ndetail: %s", detail);
    if (hint != NULL)
        haul_putf(&text, "\nhint: %s", hint);
    return text.data;
}

void
haul_throw_server_error(PGconn *connection, const PGresult *result, const char *subject)
{
    /* These are a deadlock, a cancel or a timeout, and a system error. */
    if (haul_current_failure() != NULL && haul_state_is(result, "40 57 58"))
        haul_current_failure()->is_from_outside = true;
    haul_throw(exit_status_of(connection, result), "%s%s%s", subject != NULL ? subject : "",
               subject != NULL ? ": " : "", haul_server_message(connection, result));
}

/*
 * Copies and frees what one of libpq's quoting functions has made of a text.  Those functions
 * return NULL for text that is not UTF-8, which is no error unless the statement is sent.  Such
 * text is just put in double quotes.  That is safe because the server refuses the whole statement
 * before parsing it, and names the bytes.
 */
static char *
take_quoted(char *quoted, const char *text)
{
    /* libpq puts a space before E'...'. */
    char *copy =
        quoted != NULL ? haul_string("%s", quoted + (*quoted == ' ')) : haul_double_quoted(text);

    PQfreemem(quoted);
    return copy;
}

char *
haul_sql_name(PGconn *connection, const char *name)
{
    return take_quoted(PQescapeIdentifier(connection, name, strlen(name)), name);
}

char *
haul_sql_literal(PGconn *connection, const char *value)
{
    return take_quoted(PQescapeLiteral(connection, value, strlen(value)), value);
}

void
haul_put_sql_literal(PGconn *connection, haul_buffer *sql, const char *value)
{
    char *literal = haul_sql_literal(connection, value);

    haul_put(sql, literal, strlen(literal));
    free(literal);
}

void
haul_put_array_item(haul_buffer *array, const char *item)
{
    if (array->length == 0)
        haul_putf(array, "{");
    else
        array->data[array->length - 1] = ',';
    haul_put_escaped(array, item, '"', '\\');
    haul_putf(array, "}");
}

const char *
haul_array_text(const haul_buffer *array)
{
    return array->length > 0 ? array->data : "{}";
}

bool
haul_is_success(const PGresult *result)
{
    return PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK;
}

PGresult *
haul_check_result(PGconn *connection, PGresult *result)
{
    if (!haul_is_success(result))
        haul_throw_server_error(connection, result, NULL);
    return result;
}

void
haul_check_libpq(PGconn *connection, bool succeeded)
{
    if (!succeeded)
        haul_throw_server_error(connection, NULL, NULL);
}

PGresult *
haul_query(PGconn *connection, const char *sql, int count, ...)
{
    const char *values[MOST_PARAMETERS];
    va_list arguments;

    haul_assert(count <= MOST_PARAMETERS);
    va_start(arguments, count);
    for (int i = 0; i < count; i++)
        values[i] = va_arg(arguments, const char *);
    va_end(arguments);
    return haul_check_result(connection,
                             PQexecParams(connection, sql, count, NULL, values, NULL, NULL, 0));
}

PGresult *
haul_exec(PGconn *connection, const char *format, ...)
{
    va_list arguments;
    PGresult *result;
    char *sql;

    va_start(arguments, format);
    sql = haul_vstring(format, arguments);
    va_end(arguments);
    result = PQexec(connection, sql);
    free(sql);
    return result;
}

void
haul_savepoint_begin(PGconn *connection)
{
    haul_run(connection, "SAVEPOINT pg_haul_merge");
}

void
haul_savepoint_end(PGconn *connection, bool keep)
{
    haul_run(connection, "%sRELEASE pg_haul_merge", keep ? "" : "ROLLBACK TO pg_haul_merge; ");
}

static void
release_result(void *result)
{
    PQclear(result);
}

PGresult *
haul_remember_result(PGresult *result)
{
    haul_resource_remember(result, release_result);
    return result;
}

uint64_t
haul_take_count(PGresult *result)
{
    uint64_t count = strtoull(PQcmdTuples(result), NULL, 10);

    PQclear(result);
    return count;
}

int64_t
haul_take_number(PGresult *result)
{
    int64_t number = haul_number_at(result, 0, 0);

    PQclear(result);
    return number;
}

char *
haul_take_value(PGresult *result)
{
    bool has_value = PQntuples(result) > 0 && !PQgetisnull(result, 0, 0);
    char *value = has_value ? haul_string("%s", PQgetvalue(result, 0, 0)) : NULL;

    PQclear(result);
    return value;
}

bool
haul_truth_at(const PGresult *result, int row, int field)
{
    return *PQgetvalue(result, row, field) == 't';
}

int64_t
haul_number_at(const PGresult *result, int row, int field)
{
    return strtoll(PQgetvalue(result, row, field), NULL, 10);
}

void
haul_start_copy(PGconn *connection, const char *sql)
{
    /* Unlike PQexec(), this refuses text that holds a second statement. */
    PGresult *result = PQexecParams(connection, sql, 0, NULL, NULL, NULL, NULL, 0);

    if (PQresultStatus(result) != PGRES_COPY_IN && PQresultStatus(result) != PGRES_COPY_OUT)
        haul_throw_server_error(connection, result, NULL);
    PQclear(result);
}

uint64_t
haul_copy_count(PGconn *connection)
{
    uint64_t count = haul_take_count(haul_check_result(connection, PQgetResult(connection)));
    PGresult *rest;

    while ((rest = PQgetResult(connection)) != NULL)
        PQclear(haul_check_result(connection, rest));
    return count;
}

bool
haul_has_extension(PGconn *connection)
{
    return haul_run(connection,
                    "SELECT WHERE " HAUL_EXTENSION_IS_ON_SQL
                    " AND (pg_catalog.current_setting('pg_haul.behind_hook', true) = 'on'"
                    "   AND pg_catalog.current_setting('pg_haul.bypass_hooks', true) = 'off') IS "
                    "NOT TRUE") > 0;
}
