/*
 * statement.c: words the reasons for which a statement goes to stock COPY.
 */
#include "postgres.h"

#include "server/copy/statement.h"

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
    [HAUL_REASON_JSON_ENCODING] = "JSON in another encoding than the database's",
};

const char *
haul_reason_text(haul_reason reason)
{
    return reason_texts[reason];
}
