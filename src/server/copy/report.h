/*
 * report.h: tells the user which path a COPY took.
 */
#ifndef HAUL_SERVER_COPY_REPORT_H
#define HAUL_SERVER_COPY_REPORT_H

#include "server/copy/statement.h"

/* Records a statement that has ended, for haul.last_copy() and last_steps().  Raises nothing. */
void haul_report_record(const haul_copy_statement *statement, haul_reason reason);

/* Prints the line that pg_haul.report asks for, about the statement last recorded. */
void haul_report_print(void);

#endif
