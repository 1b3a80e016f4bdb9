/*
 * steps.h: for --verbose, the steps that the extension took, added up over a load's statements.
 */
#ifndef HAUL_STEPS_H
#define HAUL_STEPS_H

#include "cli/db/connect.h"

/* Starts collecting, or says why the server cannot tell. */
void haul_steps_begin(PGconn *connection);

/* Adds the steps of the connection's last COPY, if collecting.  Any thread. */
void haul_steps_collect(PGconn *connection);

/* Prints what was collected, if anything, on standard error. */
void haul_steps_print(void);

#endif
