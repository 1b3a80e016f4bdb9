/*
 * workbook_cell.c: turns a value into a sheet's number, if that loses nothing.
 *
 * A sheet keeps 15 digits of a number, times to the millisecond, and no time zone.  Its programs
 * agree on the days from March 1900 to the year 9999.
 */
#include "cli/commands/dump/workbook_cell.h"

#include "cli/input/workbook/number_format.h"
#include "core/value/from_chars.h"
#include "support/calendar.h"

#include <math.h>

static haul_written_as
choose_number(haul_cell value, bool is_float, double *number)
{
    const char *end = value.data + value.length;
    const char *exponent = memchr(value.data, 'e', value.length);
    const char *point = memchr(value.data, '.', value.length);
    size_t places = point != NULL ? (size_t) (end - point - 1) : 0;
    size_t digits = 0;

    /* Zeros count before the point, and not at the end of the fraction. */
    if (exponent != NULL)
        end = exponent;
    while (point != NULL && end[-1] == '0')
        end--;
    for (const char *at = value.data; at < end; at++)
        digits += haul_is_digit(*at) && (digits > 0 || *at != '0');
    if (digits > HAUL_SHEET_DIGITS || !haul_double_from_chars(value.data, value.length, number) ||
        !(isnormal(*number) || (*number == 0 && digits == 0 && !signbit(*number))))
        return HAUL_WRITTEN_TEXT;
    if (is_float)
        return HAUL_WRITTEN_FLOAT;
    return places <= HAUL_MOST_SHOWN_PLACES ? HAUL_WRITTEN_DECIMAL + places : HAUL_WRITTEN_TEXT;
}

/* Adds a time of day to *days.  Gives `whole`, the kind after it for milliseconds, or text. */
static haul_written_as
choose_time(const char *at, const char *end, haul_written_as whole, double *days)
{
    int32_t seconds;
    int64_t micros;

    if (end - at < HAUL_CLOCK_LENGTH || !haul_read_clock(at, &seconds) ||
        haul_read_fraction(at + HAUL_CLOCK_LENGTH, end, &micros) != end || micros % 1000 != 0)
        return HAUL_WRITTEN_TEXT;
    *days += (double) (seconds * HAUL_MICROS + micros) / HAUL_MICROS_PER_DAY;
    return whole + (micros != 0);
}

/* Reads the date that a value starts with, as a serial number. */
static bool
read_serial(haul_cell value, double *serial)
{
    int32_t day;

    if (value.length < HAUL_DATE_LENGTH || !haul_read_date(value.data, &day))
        return false;
    *serial = day - HAUL_SERIAL_EPOCH;
    return *serial >= HAUL_FIRST_SURE_SERIAL;
}

haul_written_as
haul_choose_cell(haul_type type, haul_cell value, double *number)
{
    const char *end = value.data + value.length;

    *number = 0;
    if (value.state != HAUL_CELL_VALUE)
        return HAUL_WRITTEN_NULL;
    switch (type)
    {
        case HAUL_TYPE_BOOL:
            *number = value.data[0] == 't';
            return HAUL_WRITTEN_BOOLEAN;
        case HAUL_TYPE_INT2:
        case HAUL_TYPE_INT4:
        case HAUL_TYPE_INT8:
        case HAUL_TYPE_NUMERIC:
            return choose_number(value, /* is_float = */ false, number);
        case HAUL_TYPE_FLOAT4:
        case HAUL_TYPE_FLOAT8:
            return choose_number(value, /* is_float = */ true, number);
        case HAUL_TYPE_DATE:
            return value.length == HAUL_DATE_LENGTH && read_serial(value, number)
                       ? HAUL_WRITTEN_DATE
                       : HAUL_WRITTEN_TEXT;
        case HAUL_TYPE_TIME:
            return choose_time(value.data, end, HAUL_WRITTEN_TIME, number);
        case HAUL_TYPE_TIMESTAMP:
            return read_serial(value, number) ? choose_time(value.data + HAUL_DATE_LENGTH + 1, end,
                                                            HAUL_WRITTEN_TIMESTAMP, number)
                                              : HAUL_WRITTEN_TEXT;
        default:
            return HAUL_WRITTEN_TEXT;
    }
}

const char *
haul_reason_for_text(haul_type type)
{
    switch (type)
    {
        case HAUL_TYPE_INT8:
        case HAUL_TYPE_NUMERIC:
        case HAUL_TYPE_FLOAT4:
        case HAUL_TYPE_FLOAT8:
            return "a sheet's numbers are finite and have 15 digits";
        case HAUL_TYPE_DATE:
            return "a sheet's dates run from March 1900 to 9999";
        case HAUL_TYPE_TIME:
        case HAUL_TYPE_TIMESTAMP:
            return "a sheet's times are whole milliseconds, from March 1900 to 9999";
        case HAUL_TYPE_TIMESTAMPTZ:
            return "a sheet's times have no time zone";
        default:
            return NULL;
    }
}
