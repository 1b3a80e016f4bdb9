/*
 * infer_type.c: recognises values of the inferred types, and combines those types.
 *
 * Each take_*() function removes what it recognises from the front of `rest`, and returns true.
 * take_time() and take_zone() may have removed a part when they return false.
 */
#include "support/infer_type.h"

#include "support/ascii.h"
#include "support/calendar.h"
#include "support/vector.h"

/* Any number of so many digits fits in 64 bits without a sign. */
#define MAX_INTEGER_DIGITS 19

haul_inferred_type
haul_inferred_join(haul_inferred_type a, haul_inferred_type b)
{
    haul_inferred_type narrower = a < b ? a : b;
    haul_inferred_type wider = a < b ? b : a;

    if (narrower == wider || narrower == HAUL_INFERRED_NONE || wider <= HAUL_INFERRED_NUMERIC ||
        (narrower == HAUL_INFERRED_DATE && wider == HAUL_INFERRED_TIMESTAMP))
        return wider;
    return HAUL_INFERRED_TEXT;
}

const char *
haul_inferred_sql(haul_inferred_type type)
{
    static const char *const names[] = {[HAUL_INFERRED_NONE] = "text",
                                        [HAUL_INFERRED_INTEGER] = "integer",
                                        [HAUL_INFERRED_BIGINT] = "bigint",
                                        [HAUL_INFERRED_NUMERIC] = "numeric",
                                        [HAUL_INFERRED_DATE] = "date",
                                        [HAUL_INFERRED_TIMESTAMP] = "timestamp",
                                        [HAUL_INFERRED_TIMESTAMPTZ] = "timestamptz",
                                        [HAUL_INFERRED_TIME] = "time",
                                        [HAUL_INFERRED_BOOLEAN] = "boolean",
                                        [HAUL_INFERRED_UUID] = "uuid",
                                        [HAUL_INFERRED_TEXT] = "text"};

    return names[type];
}

bool
haul_digits_fit(const char *digits, size_t count, bool negative, uint64_t limit)
{
    uint64_t value = 0;

    if (count > MAX_INTEGER_DIGITS)
        return false;
    for (size_t i = 0; i < count; i++)
        value = value * 10 + (uint64_t) (digits[i] - '0');
    return value <= limit + negative;
}

bool
haul_is_uuid(haul_cell cell)
{
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

    if (cell.length != sizeof(shape) - 1)
        return false;
    for (size_t i = 0; i < cell.length; i++)
        if (shape[i] == '-' ? cell.data[i] != '-' : haul_hex_value(cell.data[i]) > 15)
            return false;
    return true;
}

/* Takes a number of `fewest` to two digits, if the number is at most limit. */
static bool
take_number(haul_cell *rest, size_t fewest, int limit)
{
    size_t count = 0;
    int value = 0;

    for (; count < 2 && count < rest->length && haul_is_digit(rest->data[count]); count++)
        value = value * 10 + (rest->data[count] - '0');
    if (count < fewest || value > limit)
        return false;
    rest->data += count;
    rest->length -= (uint32_t) count;
    return true;
}

/* Takes `text`, in any case. */
haul_inline bool
take_text(haul_cell *rest, const char *text)
{
    size_t length = strlen(text);

    if (rest->length < length || !haul_equals_any_case(rest->data, length, text))
        return false;
    rest->data += length;
    rest->length -= (uint32_t) length;
    return true;
}

/* Takes a time of day.  Decimals after the sixth, which the server would round away, must be 0. */
static bool
take_time(haul_cell *rest)
{
    haul_cell hour = *rest;

    if (!take_number(rest, /* fewest = */ 1, /* limit = */ 23) || !take_text(rest, ":") ||
        !take_number(rest, 2, 59))
        return false;
    if (take_text(rest, ":"))
    {
        if (!take_number(rest, 2, 59))
            return false;
        if (take_text(rest, "."))
        {
            if (!take_number(rest, 1, 99))
                return false;
            for (int pairs = 1; pairs < 3; pairs++)
                (void) take_number(rest, 1, 99);
            while (take_text(rest, "0"))
                continue;
        }
    }
    /* With AM or PM, the hour is read again, and must be at most 12. */
    return !(take_text(rest, " AM") || take_text(rest, " PM")) || take_number(&hour, 1, 12);
}

/* Takes Z, UTC, or an offset of hours and perhaps minutes. */
static bool
take_zone(haul_cell *rest)
{
    (void) take_text(rest, " ");
    if (take_text(rest, "Z") || take_text(rest, "UTC"))
        return true;
    if (!(take_text(rest, "+") || take_text(rest, "-")) ||
        !take_number(rest, 2, HAUL_MAX_OFFSET_HOURS))
        return false;
    (void) take_text(rest, ":");
    return rest->length == 0 || take_number(rest, 2, 59);
}

bool
haul_is_time_of_day(haul_cell cell)
{
    return take_time(&cell) && cell.length == 0;
}

haul_inferred_type
haul_infer_after_date(haul_cell rest)
{
    if (rest.length == 0)
        return HAUL_INFERRED_DATE;
    if (!(take_text(&rest, "T") || take_text(&rest, " ") || take_text(&rest, ", ")) ||
        !take_time(&rest))
        return HAUL_INFERRED_TEXT;
    if (rest.length == 0)
        return HAUL_INFERRED_TIMESTAMP;
    return take_zone(&rest) && rest.length == 0 ? HAUL_INFERRED_TIMESTAMPTZ : HAUL_INFERRED_TEXT;
}
