/*
 * number_format.h: what a cell's format makes of its number.  Any thread.
 *
 * A sheet stores dates, times and durations as numbers of days, and only the format tells them from
 * other numbers.  A format may add zeros to a value here, but never takes a digit away.
 */
#ifndef HAUL_WORKBOOK_NUMBER_FORMAT_H
#define HAUL_WORKBOOK_NUMBER_FORMAT_H

#include "core/base.h"

/* Room for any value's text. */
#define HAUL_SHOWN_BYTES 160

/* The day, counted from 2000-01-01, that is day 0 to each system: 1899-12-30 and 1904-01-01. */
#define HAUL_SERIAL_EPOCH (-36526)
#define HAUL_SERIAL_EPOCH_1904 (-35064)

/* The serial number of 1900-03-01.  Programs disagree about the days before it. */
#define HAUL_FIRST_SURE_SERIAL 61

/* A sheet shows and keeps so many digits of a number. */
#define HAUL_SHEET_DIGITS 15

typedef enum haul_date_system
{
    HAUL_DATES_1900, /* Excel's, which has a 29 February 1900 */
    HAUL_DATES_1899, /* LibreOffice's: the same from March 1900 on, and without that day */
    HAUL_DATES_1904
} haul_date_system;

typedef enum haul_shown_as
{
    HAUL_SHOWN_NUMBER,
    HAUL_SHOWN_DATE,
    HAUL_SHOWN_TIMESTAMP,
    HAUL_SHOWN_TIME,
    HAUL_SHOWN_DURATION,
    HAUL_SHOWN_DATE_OR_TIME /* by the reader's language, which the workbook does not record */
} haul_shown_as;

/* Zeroed, this is the format "General". */
typedef struct haul_number_format
{
    uint8_t shown_as;       /* a haul_shown_as */
    uint8_t digits, places; /* the fewest before and after the point */
    char pattern[21];       /* for a code such as 000-00-0000; or empty */
} haul_number_format;

/* The format with that code, such as "#,##0.00", and the one that a number stands for by itself. */
haul_number_format haul_number_format_of_code(const char *code);
haul_number_format haul_number_format_of_id(uint32_t id);

/*
 * These write a stored number, or a stored ISO 8601 date, as PostgreSQL reads it.  They return the
 * length, or 0 if the stored text is not valid.
 */
size_t haul_show_number(haul_cell stored, const haul_number_format *format, haul_date_system system,
                        char out[HAUL_SHOWN_BYTES]);
size_t haul_show_iso_date(haul_cell stored, const haul_number_format *format,
                          char out[HAUL_SHOWN_BYTES]);

#endif
