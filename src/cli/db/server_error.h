/*
 * server_error.h: what a server's error says about the row that caused it.
 */
#ifndef HAUL_DB_SERVER_ERROR_H
#define HAUL_DB_SERVER_ERROR_H

#include "cli/db/connect.h"

/* SQLSTATEs for haul_state_is(), named as in the server's errcodes.txt. */
#define HAUL_CARDINALITY_VIOLATION "21000"
#define HAUL_NOT_NULL_VIOLATION "23502"
#define HAUL_FOREIGN_KEY_VIOLATION "23503"
#define HAUL_UNIQUE_VIOLATION "23505"
#define HAUL_COLLISION "23505 23P01" /* unique_violation or exclusion_violation */
#define HAUL_INSUFFICIENT_PRIVILEGE "42501"
#define HAUL_LOCK_NOT_AVAILABLE "55P03"

/* Why a row is refused. */
typedef struct haul_row_error
{
    const char *column;  /* or NULL */
    const char *state;   /* the SQLSTATE, or NULL */
    const char *message; /* with any "detail:" and "hint:" lines */
} haul_row_error;

/* The line of the COPY's input that the error's context names, or 0. */
uint64_t haul_server_error_line(const PGresult *error);

/* Whether that C function of the server raised the error.  Its name is never translated. */
bool haul_was_raised_in(const PGresult *error, const char *function);

/* Whether leaving some row out could make the statement succeed. */
bool haul_is_about_a_row(const PGresult *error);

/* As haul_check_result(), but for a merge's statement: an error about a row is returned too. */
PGresult *haul_check_row_result(PGconn *connection, PGresult *result);

/*
 * Makes the column, SQLSTATE and message to report for an error that is about a row.  The result's
 * state points into `error`, which must outlive it.
 */
haul_row_error haul_explain_row_error(PGconn *connection, const PGresult *error);

/* Frees the column and the message of a result of haul_explain_row_error(). */
void haul_row_error_free(haul_row_error *row_error);

#endif
