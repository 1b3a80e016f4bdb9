/*
 * server_error.c: reads the context line that COPY adds to an error:
 *
 *     COPY orders, line 7, column price: "abc"
 *
 * CopyFromErrorCallback() writes that line, perhaps in another language.  The line number is found
 * in any language, as the first number after the table's name; the column and the value are then
 * passed on in the server's words.
 */
#include "cli/db/server_error.h"

#include <stdlib.h>

#define DIGITS "0123456789"

/* Points at the context's line number, or is NULL.  A table's name ends at its first ", ". */
static const char *
find_line_number(const PGresult *error)
{
    const char *at = PQresultErrorField(error, PG_DIAG_CONTEXT);

    while (at != NULL && strncmp(at, "COPY ", 5) != 0)
        if ((at = strchr(at, '\n')) != NULL)
            at++;
    if (at == NULL || (at = strstr(at, ", ")) == NULL)
        return NULL;
    at += strcspn(at, DIGITS "\n");
    return *at != '\0' && *at != '\n' ? at : NULL;
}

/*
 * Whether Citus has passed on a worker's refusal of a row, which it does without the SQLSTATE.  A
 * broken constraint comes with a detail, and a lack of resources or a timeout with none.
 */
static bool
is_refusal_by_shard(const PGresult *error)
{
    return haul_was_raised_in(error, "ReportCopyError") && haul_state_is(error, "XX000") &&
           PQresultErrorField(error, PG_DIAG_MESSAGE_DETAIL) != NULL;
}

/* Citus's coordinator has read on by the time that a shard refuses a row. */
uint64_t
haul_server_error_line(const PGresult *error)
{
    const char *number = is_refusal_by_shard(error) ? NULL : find_line_number(error);

    return number != NULL ? strtoull(number, NULL, 10) : 0;
}

/* Points at the part of the context that names a column, or returns NULL if there is none. */
static const char *
find_column(const PGresult *error)
{
    const char *number = find_line_number(error);
    const char *rest = number != NULL ? number + strspn(number, DIGITS) : "";

    return strncmp(rest, ", ", 2) == 0 ? rest + 2 : NULL;
}

bool
haul_was_raised_in(const PGresult *error, const char *function)
{
    const char *source = PQresultErrorField(error, PG_DIAG_SOURCE_FUNCTION);

    return source != NULL && strcmp(source, function) == 0;
}

/*
 * Whether a user's function chose the SQLSTATE: by RAISE, or from a class that the server lacks.
 * Such a function is most likely a trigger or a check that refuses the row.
 */
static bool
has_own_state(const PGresult *error)
{
    static const char servers_classes[] = "00 01 02 03 09 0A 0B 0F 0L 0P 0Z 10 20 21 22 23 24 25 "
                                          "26 27 28 2B 2D 2F 34 38 39 3B 3D 3F 42 44 54 55 72 F0 "
                                          "HV P0 XX";
    const char *state = PQresultErrorField(error, PG_DIAG_SQLSTATE);

    /* Never about a row: the connection, a retry, resources, a lock, an operator, the system. */
    if (state == NULL || strlen(state) < 2 || haul_state_is(error, "08 40 53 55P03 57 58"))
        return false;
    return haul_was_raised_in(error, "exec_stmt_raise") || !haul_state_is(error, servers_classes);
}

bool
haul_is_about_a_row(const PGresult *error)
{
    /* A policy's refusal of a row shares its SQLSTATE with every other lack of privilege. */
    if (has_own_state(error) || haul_was_raised_in(error, "ExecWithCheckOptions") ||
        is_refusal_by_shard(error))
        return true;

    /*
     * The first list has bad values, broken constraints and check options, RAISE in a trigger, and
     * rows too large.  Some input functions raise a state of the second list, so those states count
     * only if the error's context names a column.
     */
    return haul_state_is(error, "22 23 44 P0 54000") ||
           (haul_state_is(error, "42 0A 3F 54 XX000") && find_column(error) != NULL);
}

PGresult *
haul_check_row_result(PGconn *connection, PGresult *result)
{
    /*
     * A cardinality violation means that a trigger gave two rows one key, so the rows must be
     * merged by separate statements.
     */
    if (haul_is_about_a_row(result) || haul_state_is(result, HAUL_CARDINALITY_VIOLATION))
        return result;
    return haul_check_result(connection, result);
}

haul_row_error
haul_explain_row_error(PGconn *connection, const PGresult *error)
{
    static const char word[] = "column ";
    const char *context = find_column(error);
    const char *column = PQresultErrorField(error, PG_DIAG_COLUMN_NAME);
    char *message = haul_server_message(connection, error);
    haul_row_error explained = {.column = column != NULL ? haul_string("%s", column) : NULL,
                                .state = PQresultErrorField(error, PG_DIAG_SQLSTATE),
                                .message = message};

    if (context == NULL || column != NULL)
        return explained;
    if (strncmp(context, word, strlen(word)) != 0)
        explained.message = haul_string("%s\ndetail: %s", message, context);
    else
    {
        const char *name = context + strlen(word);
        const char *value = strstr(name, ": ");

        explained.column = haul_string(
            "%.*s", (int) (value != NULL ? value - name : (ptrdiff_t) strlen(name)), name);
        if (value != NULL && strstr(message, value + 2) == NULL)
            explained.message = haul_string("%s\ndetail: The value is %s.", message, value + 2);
    }
    if (explained.message != message)
        free(message);
    return explained;
}

void
haul_row_error_free(haul_row_error *row_error)
{
    free((char *) row_error->column);
    free((char *) row_error->message);
}
