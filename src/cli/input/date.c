/*
 * date.c: finds a date in a value, and reads it in a given order.
 *
 * The server would read 01/02/2024 by its DateStyle, whatever the file meant.  So every shape that
 * it reads that way has to be found here; shapes with one meaning may be left to it.
 */
#include "cli/input/date.h"

#include "support/calendar.h"

#include <ctype.h>
#include <strings.h>

/* A two-digit 69 is 2069 and 70 is 1970, as in the server's ValidateDate(). */
#define CENTURY_PIVOT 70

const char *
haul_order_name(haul_date_order order)
{
    static const char *const names[] = {
        [HAUL_ORDER_DMY] = "DMY", [HAUL_ORDER_MDY] = "MDY", [HAUL_ORDER_YMD] = "YMD"};

    return names[order];
}

/* The month, from 1, that an English name or its first three letters (or "Sept") mean; or 0. */
static int
month_named(const char *word, size_t length)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};

    for (int month = 0; month < 12 && length >= 3; month++)
        if (length <= strlen(months[month]) && strncasecmp(word, months[month], length) == 0 &&
            (length == 3 || months[month][length] == '\0' || (month == 8 && length == 4)))
            return month + 1;
    return 0;
}

/*
 * Reads a number of one, two or four digits, or a month's name, and moves *at past it.  *value must
 * be 0.  Returns the number of digits, which is 0 for a name; or -1.
 */
static int
take_part(haul_cell cell, size_t *at, int *value)
{
    size_t start = *at;

    for (; *at < cell.length && haul_is_digit(cell.data[*at]); (*at)++)
    {
        if (*at - start == 4)
            return -1;
        *value = *value * 10 + (cell.data[*at] - '0');
    }
    if (*at > start)
        return *at - start != 3 ? (int) (*at - start) : -1;

    while (*at < cell.length && isalpha((unsigned char) cell.data[*at]))
        (*at)++;
    *value = month_named(cell.data + start, *at - start);
    return *value != 0 ? 0 : -1;
}

/* Moves *at past one of / . - , with or without a space after it, or past a space alone. */
static bool
take_separator(haul_cell cell, size_t *at)
{
    size_t start = *at;

    if (*at < cell.length && cell.data[*at] != '\0' && strchr("/.-,", cell.data[*at]) != NULL)
        (*at)++;
    if (*at < cell.length && cell.data[*at] == ' ')
        (*at)++;
    return *at > start;
}

/* Reads three parts with separators from offset `at`. False if they are not a date's shape. */
static bool
date_at(haul_cell cell, size_t at, haul_date *date)
{
    int digits[3];
    size_t names = 0;
    size_t long_years = 0;

    *date = (haul_date){.start = at};
    for (size_t i = 0; i < 3; i++)
    {
        if ((i > 0 && !take_separator(cell, &at)) ||
            (digits[i] = take_part(cell, &at, &date->parts[i])) < 0)
            return false;
        names += digits[i] == 0;
        long_years += digits[i] == 4;
    }
    if (names > 1 || long_years > 1 || digits[1] == 4 || digits[2] == 0 ||
        (at < cell.length && strchr(" ,T", cell.data[at]) == NULL))
        return false;

    date->end = at;
    date->before_christ =
        cell.length - at >= 3 && strncasecmp(cell.data + cell.length - 3, " BC", 3) == 0;
    date->named_month = names > 0;
    date->short_year = long_years == 0;
    if (digits[0] == 4)
        date->fixed = HAUL_ORDER_YMD;
    else if (digits[0] == 0)
        date->fixed = HAUL_ORDER_MDY;
    else if (digits[1] == 0 && !date->short_year)
        date->fixed = HAUL_ORDER_DMY;
    return true;
}

bool
haul_date_find(haul_cell cell, haul_date *date)
{
    for (size_t at = 0; at < cell.length; at++)
        if ((at == 0 || cell.data[at - 1] == ' ') && date_at(cell, at, date))
            return true;
    return false;
}

/* The number that `count` digits stand for. */
static int
digits_value(const char *at, size_t count)
{
    int value = 0;

    while (count-- > 0)
        value = value * 10 + (*at++ - '0');
    return value;
}

/* Reads a date such as 15Mar24, as SAS writes it, from the start of the cell into a zeroed date. */
static bool
find_joined_name(haul_cell cell, haul_date *date)
{
    for (size_t i = 0; i < 3; i++)
    {
        int digits = take_part(cell, &date->end, &date->parts[i]);

        if (digits < 0 || digits > 2 || (digits == 0) != (i == 1))
            return false;
    }
    date->named_month = date->short_year = true;
    return true;
}

bool
haul_date_find_compact(haul_cell cell, haul_date_order order, haul_date *date)
{
    size_t digits = 0;

    *date = (haul_date){0};
    while (digits < cell.length && haul_is_digit(cell.data[digits]))
        digits++;

    /* Eight digits are YYYYMMDD whatever the order, if their middle can be a month. */
    if (digits == 6 ||
        (digits == 8 && order != HAUL_ORDER_YMD && digits_value(cell.data + 4, 2) > 12))
        *date = (haul_date){.end = digits,
                            .parts = {digits_value(cell.data, 2), digits_value(cell.data + 2, 2),
                                      digits_value(cell.data + 4, digits - 4)},
                            .short_year = digits == 6};
    else if (!find_joined_name(cell, date))
        return false;
    return date->end == cell.length || strchr(" T", cell.data[date->end]) != NULL;
}

bool
haul_date_read(const haul_date *date, haul_date_order order, char out[HAUL_ISO_DATE_BYTES])
{
    /* Which part is the year, the month and the day. */
    static const int places[][3] = {
        [HAUL_ORDER_DMY] = {2, 1, 0}, [HAUL_ORDER_MDY] = {2, 0, 1}, [HAUL_ORDER_YMD] = {0, 1, 2}};
    int year, month, day;

    if (date->fixed != HAUL_ORDER_UNKNOWN)
        order = date->fixed;
    else if (date->named_month && order == HAUL_ORDER_MDY)
        order = HAUL_ORDER_DMY; /* the name is in the middle */
    year = date->parts[places[order][0]];
    month = date->parts[places[order][1]];
    day = date->parts[places[order][2]];
    if (date->short_year)
        year += year < CENTURY_PIVOT ? 2000 : 1900;

    /* The calendar counts 1 BC as year 0, which is a leap year. */
    if (year == 0 || month < 1 || month > 12 ||
        !haul_month_has_day(date->before_christ ? 1 - year : year, (uint32_t) month,
                            (uint32_t) day))
        return false;

    haul_put_pair(out, (uint32_t) year / 100);
    haul_put_pair(out + 2, (uint32_t) year % 100);
    haul_put_pair(out + 5, (uint32_t) month);
    haul_put_pair(out + 8, (uint32_t) day);
    out[4] = out[7] = '-';
    return true;
}

/* Whether a time is like 45:30.5, which the server's DecodeTime() takes for minutes and seconds. */
static bool
is_minutes_and_seconds(haul_cell time)
{
    const char *point = memchr(time.data, '.', time.length);

    return point != NULL && memchr(time.data, ':', time.length) ==
                                memrchr(time.data, ':', (size_t) (point - time.data));
}

bool
haul_has_impossible_time(haul_cell rest)
{
    static const int limits[] = {24, 59, 60};
    size_t at = 1;

    if (rest.length < 4 || memchr(rest.data, ':', 4) == NULL)
        return false;
    for (size_t part = 0; part < haul_lengthof(limits); part++)
    {
        int value = 0;

        for (; at < rest.length && haul_is_digit(rest.data[at]) && value <= limits[part]; at++)
            value = value * 10 + (rest.data[at] - '0');
        if (value > limits[part])
            return part > 0 || !is_minutes_and_seconds(rest);
        if (at == rest.length || rest.data[at++] != ':')
            break;
    }
    return false;
}
