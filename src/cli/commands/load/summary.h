/*
 * summary.h: what a load prints on standard output, as sentences or as JSON.
 */
#ifndef HAUL_LOAD_SUMMARY_H
#define HAUL_LOAD_SUMMARY_H

#include "cli/commands/load/load.h"

typedef struct haul_load_summary
{
    const haul_load_options *options;
    const haul_load_result *result;
    size_t files; /* that were read */
} haul_load_summary;

/* Prints the summary of a load of one table, which began at `started` on haul_now()'s clock. */
void haul_print_load_summary(double started, const haul_load_summary *summary);

/* For --tables: these print one table's line, and the closing one; see table_report.h. */
void haul_print_table_of_many(const haul_table_figures *figures, const haul_load_summary *summary);
void haul_print_total_of_many(double started, const haul_load_summary *summary);

/* Adds one table's result to that of all the tables. */
void haul_load_result_add(haul_load_result *total, const haul_load_result *result);

#endif
