/*
 * session.h: the session's settings that decide the text form of values.
 *
 * The converters are told of them once.  A trigger or function can change one in mid-statement, and
 * from then on only the server knows how to read or print a value.
 */
#ifndef HAUL_SERVER_TYPES_SESSION_H
#define HAUL_SERVER_TYPES_SESSION_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/array.h"
#include "utils/bytea.h"
#include "utils/float.h"

typedef struct haul_session
{
    const pg_tz *time_zone;
    int date_style;
    int date_order;
    int interval_style;
    int float_digits;
    int bytea_style;
    int client_encoding;
    bool array_nulls;

    /* timezone_abbreviations, if it is watched: its value, and the server's variable for it. */
    const char *abbreviations;
    char *const *abbreviations_variable;
} haul_session;

haul_session haul_session_now(void);

/* Adds timezone_abbreviations, which only matters to the reading of dates and times. */
void haul_session_watch_abbreviations(haul_session *session);

/* Whether a setting differs from what it was.  Cheap enough to ask for every row. */
static inline bool
haul_session_has_changed(const haul_session *was)
{
    return was->time_zone != session_timezone || was->date_style != DateStyle ||
           was->date_order != DateOrder || was->interval_style != IntervalStyle ||
           was->float_digits != extra_float_digits || was->bytea_style != bytea_output ||
           was->array_nulls != Array_nulls || was->client_encoding != pg_get_client_encoding() ||
           (was->abbreviations != NULL &&
            strcmp(was->abbreviations, *was->abbreviations_variable) != 0);
}

/*
 * Send and receive functions convert text for the client, which a plug-in knows nothing of.  So for
 * the length of these calls the client's encoding is the given one.
 */
bytea *haul_send_in_encoding(int encoding, FmgrInfo *function, Datum value);
Datum haul_receive_in_encoding(int encoding, Form_pg_attribute attribute, StringInfo bytes);

#endif
