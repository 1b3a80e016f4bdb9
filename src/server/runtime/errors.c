/*
 * errors.c: raises the errors that the core and formats return, and catches the server's errors for
 * callers that a longjmp must not pass through.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"

#include "server/runtime/errors.h"

/* Returns a copy with ? for each invalid byte.  A format's message may quote any input. */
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

const haul_error *
haul_format_error(const haul_format *format, const haul_error *error)
{
    Oid conversion = FindDefaultConversionProc(PG_UTF8, GetDatabaseEncoding());
    char text[sizeof(error->message) * MAX_CONVERSION_GROWTH + 1];
    haul_error *converted;
    int length;

    if ((format->flags & HAUL_FORMAT_UTF8) == 0 || !OidIsValid(conversion))
        return error;
    converted = palloc(sizeof(*converted));
    *converted = *error;
    length = (int) strnlen(converted->message, sizeof(converted->message));
    for (;;)
    {
        int done = pg_do_encoding_conversion_buf(conversion, PG_UTF8, GetDatabaseEncoding(),
                                                 (unsigned char *) converted->message, length,
                                                 (unsigned char *) text, sizeof(text), true);

        if (done == length)
            break;
        converted->message[done] = '?';
    }
    strlcpy(converted->message, length > 0 ? text : "", sizeof(converted->message));
    return converted;
}

ErrorData *
haul_hold_error(void (*call)(void *), void *argument)
{
    MemoryContext memory = CurrentMemoryContext;
    ErrorData *volatile error = NULL;

    PG_TRY();
    {
        call(argument);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(memory);
        error = CopyErrorData();
        FlushErrorState();
    }
    PG_END_TRY();
    return error;
}
