/*
 * report.c: haul.last_copy(), and the line that pg_haul.report prints.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "server/copy/report.h"
#include "server/copy/stats.h"
#include "server/runtime/settings.h"

/* The session's last COPY. */
static struct
{
    bool exists;
    bool is_from;
    haul_reason reason;
    haul_copy_stats stats;
    const char *kernel;
} last;

void
haul_report_record(const haul_copy_statement *statement, haul_reason reason)
{
    const CopyStmt *copy = statement->copy;

    if (reason == HAUL_SERVED)
        haul_steps_save(&statement->steps);
    else
        haul_steps_save_stock(copy->is_from ? HAUL_STEP_STORE : HAUL_STEP_CONVERT,
                              copy->relation != NULL ? copy->relation->relname : NULL,
                              haul_reason_text(reason), statement->stats.rows);
    last.exists = true;
    last.is_from = copy->is_from;
    last.reason = reason;
    last.stats = statement->stats;
    last.kernel = statement->kernel->name;
    haul_stats_count(statement, reason);
}

void
haul_report_print(void)
{
    const char *direction = last.is_from ? "from" : "to";

    if (haul_setting.report_level == 0)
        return;
    if (last.reason != HAUL_SERVED)
        ereport(haul_setting.report_level,
                errmsg_internal("pg_haul: path=stock direction=%s rows=%llu reason=\"%s\"",
                                direction, (unsigned long long) last.stats.rows,
                                haul_reason_text(last.reason)),
                errhidestmt(true), errhidecontext(true));
    else
        ereport(haul_setting.report_level,
                errmsg_internal("pg_haul: path=fast direction=%s rows=%llu deferred_rows=%llu "
                                "deferred_values=%llu threads=%d kernel=%s",
                                direction, (unsigned long long) last.stats.rows,
                                (unsigned long long) last.stats.deferred_rows,
                                (unsigned long long) last.stats.deferred_values, last.stats.threads,
                                last.kernel),
                errhidestmt(true), errhidecontext(true));
}

PG_FUNCTION_INFO_V1(haul_last_copy);

Datum
haul_last_copy(PG_FUNCTION_ARGS)
{
    bool fast = last.reason == HAUL_SERVED;
    TupleDesc descriptor;

    if (!last.exists)
        PG_RETURN_NULL();
    if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE)
        elog(ERROR, "haul_last_copy must be declared to return a row");

    Datum values[] = {
        CStringGetTextDatum(fast ? "fast" : "stock"),
        fast ? (Datum) 0 : CStringGetTextDatum(haul_reason_text(last.reason)),
        Int64GetDatum((int64) last.stats.rows),
        Int64GetDatum((int64) last.stats.deferred_rows),
        Int64GetDatum((int64) last.stats.deferred_values),
        Int32GetDatum(last.stats.threads),
        CStringGetTextDatum(last.kernel),
    };
    bool nulls[lengthof(values)] = {[1] = fast, [6] = !fast};

    PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, nulls)));
}
