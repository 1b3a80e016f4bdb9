/*
 * report.c: haul.last_copy(), the line that pg_haul.report prints, and the core's errors.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "server/report.h"
#include "server/settings.h"
#include "server/stats.h"

static const char *const reason_texts[HAUL_REASON_COUNT] = {
    [HAUL_REASON_DISABLED] = "pg_haul.enabled is off",
    [HAUL_REASON_FORBIDDEN] = "pg_haul.allow is off",
    [HAUL_REASON_OTHER_HOOK] = "loaded behind another extension's hook",
    [HAUL_REASON_REFUSED] = "the server refuses this statement",
    [HAUL_REASON_NO_CLIENT] = "no client connection",
    [HAUL_REASON_OPTION] = "a delimiter, quote or escape outside ASCII",
    [HAUL_REASON_NULL_MARKER] = "a value could convert to the NULL marker",
    [HAUL_REASON_WHERE] = "WHERE uses a generated or system column",
    [HAUL_REASON_MANAGED] = "Citus or TimescaleDB manages the table",
};

static struct
{
    bool exists;
    bool is_from;
    haul_reason reason;
    haul_tally tally;
    const char *kernel;
} last;

const char *
haul_reason_text(haul_reason reason)
{
    return reason_texts[reason];
}

void
haul_report_record(const haul_statement *statement, haul_reason reason)
{
    const CopyStmt *copy = statement->copy;

    if (reason == HAUL_SERVED)
        haul_steps_save(&statement->steps);
    else
        haul_steps_save_stock(copy->is_from ? HAUL_STEP_STORE : HAUL_STEP_CONVERT,
                              copy->relation != NULL ? copy->relation->relname : NULL,
                              haul_reason_text(reason), statement->tally.rows);
    last.exists = true;
    last.is_from = copy->is_from;
    last.reason = reason;
    last.tally = statement->tally;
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
                                direction, (unsigned long long) last.tally.rows,
                                haul_reason_text(last.reason)),
                errhidestmt(true), errhidecontext(true));
    else
        ereport(haul_setting.report_level,
                errmsg_internal("pg_haul: path=fast direction=%s rows=%llu deferred_rows=%llu "
                                "deferred_values=%llu threads=%d kernel=%s",
                                direction, (unsigned long long) last.tally.rows,
                                (unsigned long long) last.tally.deferred_rows,
                                (unsigned long long) last.tally.deferred_values, last.tally.threads,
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
        Int64GetDatum((int64) last.tally.rows),
        Int64GetDatum((int64) last.tally.deferred_rows),
        Int64GetDatum((int64) last.tally.deferred_values),
        Int32GetDatum(last.tally.threads),
        CStringGetTextDatum(last.kernel),
    };
    bool nulls[lengthof(values)] = {[1] = fast, [6] = !fast};

    PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values, nulls)));
}

/* A format's message may quote its input, or be cut short inside a character. */
static const char *
valid_text(const char *text, size_t size)
{
    char *copy = pnstrdup(text, size);
    int length = (int) strlen(copy);

    for (int at = 0; at < length;)
    {
        at += pg_encoding_verifymbstr(GetDatabaseEncoding(), copy + at, length - at);
        if (at < length)
            copy[at] = '?';
    }
    return copy;
}

void
haul_raise(const haul_error *error)
{
    static const int codes[] = {
        [HAUL_ERROR_NONE] = ERRCODE_INTERNAL_ERROR,
        [HAUL_ERROR_DATA] = ERRCODE_BAD_COPY_FILE_FORMAT,
        [HAUL_ERROR_OPTION] = ERRCODE_INVALID_PARAMETER_VALUE,
        [HAUL_ERROR_UNSUPPORTED] = ERRCODE_FEATURE_NOT_SUPPORTED,
        [HAUL_ERROR_IO] = ERRCODE_IO_ERROR,
        [HAUL_ERROR_MEMORY] = ERRCODE_OUT_OF_MEMORY,
        [HAUL_ERROR_END_MARKER] = ERRCODE_BAD_COPY_FILE_FORMAT,
    };
    int code = (size_t) error->kind < lengthof(codes) ? codes[error->kind] : ERRCODE_INTERNAL_ERROR;
    const char *message = valid_text(error->message, sizeof(error->message));
    const char *hint = valid_text(error->hint, sizeof(error->hint));

    errno = error->system_errno;
    if (error->system_errno != 0)
        ereport(ERROR, errcode_for_file_access(), errmsg_internal("%s: %m", message),
                hint[0] != '\0' ? errhint("%s", hint) : 0);
    ereport(ERROR, errcode(code), errmsg_internal("%s", message),
            hint[0] != '\0' ? errhint("%s", hint) : 0);
}

void
haul_raise_out_of_memory(void)
{
    ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
}
