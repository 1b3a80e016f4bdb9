/*
 * table_report.h: what a command that works on many tables shows: one progress line for all of
 * them, a line of figures for each, and a summary.  Scripts depend on the keys of the JSON.
 *
 * A process has one report.  Any thread may call these functions, and none throws.  While the
 * report runs, haul_progress_start(), haul_progress_update() and haul_progress_stop() do nothing,
 * so code that is written for one table does not take the line away.
 */
#ifndef HAUL_COMMON_TABLE_REPORT_H
#define HAUL_COMMON_TABLE_REPORT_H

#include "cli/common/json.h"

/* One table's part in the report.  The caller owns it, and sets only the first two members. */
typedef struct haul_table_figures
{
    const char *name;        /* as the user should see it */
    uint64_t expected_bytes; /* an estimate that weighs the table in the progress bar; or 0 */

    uint64_t rows, bytes; /* so far */
    double seconds;       /* set by haul_report_table_end() */
    double started;
    struct haul_table_figures *next_running;
} haul_table_figures;

/* Writes a command's own keys into a table's or the summary's object. */
typedef void haul_report_keys(haul_json *json, const void *argument);

/*
 * Starts the progress line.  verb is a constant in the past tense, such as "restored", and
 * expected_bytes is the sum over the tables.
 */
void haul_report_start(const char *verb, size_t table_count, uint64_t expected_bytes);

void haul_report_table_begin(haul_table_figures *table);

/* Adds to a table's figures.  Cheap enough for each chunk, but not for each row. */
void haul_report_table_add(haul_table_figures *table, uint64_t rows, uint64_t bytes);

/* Ends the work on a table, whose final count of rows replaces the sum so far. */
void haul_report_table_end(haul_table_figures *table, uint64_t rows);

/*
 * Prints the line of a table that has ended, and counts it in the summary.  Call this only once the
 * table's result is there to stay.  The JSON has "table", "rows", the keys that add_keys() writes
 * unless it is NULL, and "seconds".  The text ends with the remark, unless that is NULL.
 */
void haul_report_table_print(const haul_table_figures *table, const char *remark,
                             haul_report_keys *add_keys, const void *argument);

/*
 * Erases the progress line, and prints the summary of the tables that were printed.  The JSON has
 * "tables", "rows", add_keys()'s, "seconds" since `started` on haul_now()'s clock, and "warnings".
 */
void haul_report_finish(double started, const char *remark, haul_report_keys *add_keys,
                        const void *argument);

#endif
