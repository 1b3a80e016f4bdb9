/*
 * date.h: finds a date in a value, and reads it in a given order.  Any thread.
 */
#ifndef HAUL_INPUT_DATE_H
#define HAUL_INPUT_DATE_H

#include "core/base.h"

/* The order of day, month and year.  set_date_format() relies on these positions. */
typedef enum haul_date_order
{
    HAUL_ORDER_UNKNOWN,
    HAUL_ORDER_DMY,
    HAUL_ORDER_MDY,
    HAUL_ORDER_YMD
} haul_date_order;

/* Something in the shape of a date, which need not be a day of the calendar. */
typedef struct haul_date
{
    size_t start, end;     /* of the date within the cell; a time may come before or after it */
    int parts[3];          /* as written, from left to right; a month's name is its number */
    haul_date_order fixed; /* the only order possible, if a long year or a name shows it */
    bool short_year;       /* no part has four digits */
    bool before_christ;
    bool named_month;
} haul_date;

/* The length of YYYY-MM-DD. */
#define HAUL_ISO_DATE_BYTES 10

/* "DMY", "MDY" or "YMD"; NULL for an unknown order. */
const char *haul_order_name(haul_date_order order);

/* Finds the first thing in the shape of a date at the start of a word, and sets *date; or false. */
bool haul_date_find(haul_cell cell, haul_date *date);

/* Finds a leading date without separators, such as 150324 or 15Mar24, that needs an order. */
bool haul_date_find_compact(haul_cell cell, haul_date_order order, haul_date *date);

/*
 * Whether the date is a day of the calendar; if so, writes it to `out` as YYYY-MM-DD, without a
 * NUL.  `order` counts only if the date has no fixed order of its own.
 */
bool haul_date_read(const haul_date *date, haul_date_order order, char out[HAUL_ISO_DATE_BYTES]);

/* Whether what follows a date starts with hours, minutes or seconds that no day has. */
bool haul_has_impossible_time(haul_cell rest);

#endif
