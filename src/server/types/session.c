/*
 * session.c: takes note of the settings that decide the text form of values, and switches the
 * client's encoding for a call.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "server/compat/types.h"
#include "server/types/session.h"

haul_session
haul_session_now(void)
{
    return (haul_session){.time_zone = session_timezone,
                          .date_style = DateStyle,
                          .date_order = DateOrder,
                          .interval_style = IntervalStyle,
                          .float_digits = extra_float_digits,
                          .bytea_style = bytea_output,
                          .client_encoding = pg_get_client_encoding(),
                          .array_nulls = Array_nulls};
}

/* The server does not export the variable, and to ask by name for every row would be slow. */
void
haul_session_watch_abbreviations(haul_session *session)
{
    static char *const *variable;

    if (variable == NULL)
        variable = haul_string_variable(haul_find_setting("timezone_abbreviations"));
    session->abbreviations_variable = variable;
    session->abbreviations = pstrdup(*variable);
}

/* Sets the client's encoding, and returns the one that it had. */
static int
switch_client_encoding(int encoding)
{
    int before = pg_get_client_encoding();

    if (SetClientEncoding(encoding) < 0 &&
        (PrepareClientEncoding(encoding) < 0 || SetClientEncoding(encoding) < 0))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("there is no conversion between %s and %s", GetDatabaseEncodingName(),
                       pg_encoding_to_char(encoding)));
    return before;
}

bytea *
haul_send_in_encoding(int encoding, FmgrInfo *function, Datum value)
{
    int client = switch_client_encoding(encoding);
    bytea *volatile sent = NULL;

    PG_TRY();
    {
        sent = SendFunctionCall(function, value);
    }
    PG_FINALLY();
    {
        (void) SetClientEncoding(client);
    }
    PG_END_TRY();
    return sent;
}

Datum
haul_receive_in_encoding(int encoding, Form_pg_attribute attribute, StringInfo bytes)
{
    int client = switch_client_encoding(encoding);
    volatile Datum value = 0;

    PG_TRY();
    {
        Oid function;
        Oid parameter;

        getTypeBinaryInputInfo(attribute->atttypid, &function, &parameter);
        value = OidReceiveFunctionCall(function, bytes, parameter, attribute->atttypmod);
    }
    PG_FINALLY();
    {
        (void) SetClientEncoding(client);
    }
    PG_END_TRY();
    return value;
}
