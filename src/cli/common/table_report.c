/*
 * table_report.c: the totals over many tables.  The lock of stderr guards them, as it does the
 * progress line that shows them.
 */
#include "cli/common/table_report.h"

#include "cli/common/progress.h"
#include "cli/common/text.h"

static struct
{
    const char *verb;
    size_t table_count, ended_count, printed_count;
    uint64_t expected_bytes, ended_expected_bytes;
    uint64_t rows, bytes, printed_rows;
    haul_table_figures *running; /* oldest first */
    char label[256];             /* such as "3/11 tables: album, track" */
} report;

/* Brings the progress line up to date.  Needs the lock. */
static void
show_progress(void)
{
    uint64_t done = report.ended_expected_bytes;
    size_t length = (size_t) snprintf(report.label, sizeof(report.label), "%zu/%zu tables",
                                      report.ended_count, report.table_count);

    for (const haul_table_figures *table = report.running; table != NULL;
         table = table->next_running)
    {
        done += haul_min(table->bytes, table->expected_bytes);
        if (length < sizeof(report.label))
            length += (size_t) snprintf(report.label + length, sizeof(report.label) - length,
                                        "%c %s", table == report.running ? ':' : ',', table->name);
    }
    haul_progress_update_all(
        report.rows, report.bytes,
        report.expected_bytes > 0 ? (double) done / (double) report.expected_bytes : -1);
}

/* The link of the running list that points to a table, or with NULL the list's end. */
static haul_table_figures **
link_to(const haul_table_figures *table)
{
    haul_table_figures **link = &report.running;

    while (*link != table)
        link = &(*link)->next_running;
    return link;
}

void
haul_report_start(const char *verb, size_t table_count, uint64_t expected_bytes)
{
    flockfile(stderr);
    report.verb = verb;
    report.table_count = table_count;
    report.expected_bytes = expected_bytes;
    haul_progress_start_all(report.label);
    show_progress();
    funlockfile(stderr);
}

void
haul_report_table_begin(haul_table_figures *table)
{
    flockfile(stderr);
    table->started = haul_now();
    table->next_running = NULL;
    *link_to(NULL) = table;
    show_progress();
    funlockfile(stderr);
}

void
haul_report_table_add(haul_table_figures *table, uint64_t rows, uint64_t bytes)
{
    flockfile(stderr);
    table->rows += rows;
    table->bytes += bytes;
    report.rows += rows;
    report.bytes += bytes;
    show_progress();
    funlockfile(stderr);
}

void
haul_report_table_end(haul_table_figures *table, uint64_t rows)
{
    flockfile(stderr);
    *link_to(table) = table->next_running;
    report.rows += rows - table->rows;
    report.ended_count++;
    report.ended_expected_bytes += table->expected_bytes;
    table->rows = rows;
    table->seconds = haul_now() - table->started;
    show_progress();
    funlockfile(stderr);
}

/* Ends a line of text with the remark, if there is one. */
static void
end_line(const char *remark)
{
    printf("%s%s\n", remark != NULL ? ": " : "", remark != NULL ? remark : "");
}

void
haul_report_table_print(const haul_table_figures *table, const char *remark,
                        haul_report_keys *add_keys, const void *argument)
{
    flockfile(stderr);
    report.printed_count++;
    report.printed_rows += table->rows;
    haul_progress_erase();
    if (haul_json_wanted)
    {
        haul_json json = haul_json_begin(stdout);

        haul_json_string(&json, "table", table->name);
        haul_json_integer(&json, "rows", table->rows);
        if (add_keys != NULL)
            add_keys(&json, argument);
        haul_json_real(&json, "seconds", table->seconds);
        haul_json_close(&json, '}');
        putchar('\n');
    }
    else if (!haul_quiet)
    {
        printf("%12" PRIu64 " row%-1s  %s", table->rows, haul_plural(table->rows), table->name);
        end_line(remark);
    }

    /* An interrupt ends the process without flushing, and the line says what is complete. */
    (void) fflush(stdout);
    funlockfile(stderr);
}

void
haul_report_finish(double started, const char *remark, haul_report_keys *add_keys,
                   const void *argument)
{
    double seconds = haul_now() - started;

    haul_progress_stop_all();
    if (haul_json_wanted)
    {
        haul_json json = haul_json_begin(stdout);

        haul_json_integer(&json, "tables", report.printed_count);
        haul_json_integer(&json, "rows", report.printed_rows);
        if (add_keys != NULL)
            add_keys(&json, argument);
        haul_json_real(&json, "seconds", seconds);
        haul_json_end(&json);
    }
    else if (!haul_quiet)
    {
        printf("%s %" PRIu64 " row%s of %zu table%s in %.2f s", report.verb, report.printed_rows,
               haul_plural(report.printed_rows), report.printed_count,
               haul_plural(report.printed_count), seconds);
        end_line(remark);
    }
}
