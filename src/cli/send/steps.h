/*
 * steps.h: for --verbose, the steps that the extension took, added up over a load's statements.
 *
 * A load through the extension has one connection, so only one thread collects.
 */
#ifndef HAUL_SEND_STEPS_H
#define HAUL_SEND_STEPS_H

#include "cli/db/connect.h"

typedef struct haul_step_totals haul_step_totals;

/* Whether the database has the extension's haul.last_steps(), and the role may call it. */
bool haul_has_last_steps(PGconn *connection);

/*
 * Returns a remembered resource (see failure.h), or NULL after saying why the server cannot tell.
 */
haul_step_totals *haul_step_totals_create(PGconn *connection, bool has_extension);

/* Adds the steps of the connection's last COPY. */
void haul_step_totals_collect(haul_step_totals *steps, PGconn *connection);

/* Forgets the steps so far, whose statements have been undone. */
void haul_step_totals_clear(haul_step_totals *steps);

/* Prints the sums on standard error. */
void haul_step_totals_print(const haul_step_totals *steps);

#endif
