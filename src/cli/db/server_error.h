/*
 * server_error.h: what a server's error says about the row that caused it.
 */
#ifndef HAUL_DB_SERVER_ERROR_H
#define HAUL_DB_SERVER_ERROR_H

#include "cli/rejects/rejects.h"

/* The line of the COPY's input that the error's context names, or 0. */
uint64_t haul_refused_line(const PGresult *error);

/* Whether that function of the server raised the error.  Unlike a message, it is not translated. */
bool haul_was_raised_in(const PGresult *error, const char *function);

/* Whether leaving some row out could make the statement succeed. */
bool haul_is_about_a_row(const PGresult *error);

/* Fills in the fault's column, state and message.  It then needs haul_refusal_free(). */
void haul_refusal_explain(PGconn *connection, const PGresult *error, haul_fault *fault);
void haul_refusal_free(haul_fault *fault);

#endif
