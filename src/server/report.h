/*
 * report.h: says what happened: which path a statement took, and what error the core met.
 */
#ifndef HAUL_REPORT_H
#define HAUL_REPORT_H

#include "server/statement.h"

const char *haul_reason_text(haul_reason reason);

/* Records a statement that has ended, for haul.last_copy() and last_steps().  Raises nothing. */
void haul_report_record(const haul_statement *statement, haul_reason reason);

/* Prints the line that pg_haul.report asks for, about the statement last recorded. */
void haul_report_print(void);

/* Raises an error of the core's or a format's as the server's ERROR. */
__attribute__((noreturn)) void haul_raise(const haul_error *error);
__attribute__((noreturn)) void haul_raise_out_of_memory(void);

#endif
