/*
 * steps.h: for --verbose, the steps that the extension took, added up over a load's statements.
 *
 * A load through the extension has one connection, so only one thread collects.
 */
#ifndef HAUL_SEND_STEPS_H
#define HAUL_SEND_STEPS_H

#include "cli/db/connect.h"

typedef struct haul_steps haul_steps;

/*
 * Returns a remembered resource (see failure.h), or NULL after saying why the server cannot tell.
 */
haul_steps *haul_steps_create(PGconn *connection, bool has_extension);

/* Adds the steps of the connection's last COPY. */
void haul_steps_collect(haul_steps *steps, PGconn *connection);

/* Prints the sums on standard error. */
void haul_steps_print(const haul_steps *steps);

#endif
