/*
 * spelling.h: the ways in which one number or date can be read, and what type a value suggests.
 *
 * Nothing here knows about columns or chooses between readings.  Any thread.
 */
#ifndef HAUL_SNIFF_SPELLING_H
#define HAUL_SNIFF_SPELLING_H

#include "cli/detect/sniff.h"

haul_inline bool
haul_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

haul_inline haul_cell
haul_trimmed(haul_cell cell)
{
    while (cell.length > 0 && (cell.data[0] == ' ' || cell.data[0] == '\t'))
        cell.data++, cell.length--;
    while (cell.length > 0 &&
           (cell.data[cell.length - 1] == ' ' || cell.data[cell.length - 1] == '\t'))
        cell.length--;
    return cell;
}

/* ---- Numbers ---- */

typedef struct haul_number
{
    bool valid;
    bool fraction; /* it has a decimal mark */
    bool grouped;
    bool oddly_grouped; /* by points, spaces or apostrophes, as addresses and phone numbers are */
    bool exponent;
    bool decorated; /* it has a plus sign, a leading zero or the like, which a number would lose */
    size_t digits;  /* before the mark */
    size_t length;  /* of PostgreSQL's spelling */
} haul_number;

/*
 * Reads a trimmed cell with the given decimal mark.  If out is not NULL, it gets PostgreSQL's
 * spelling, which is never longer.
 */
haul_number haul_number_read(haul_cell cell, char mark, char *out);

/* Whether digits, with no leading zero, are at most limit, or one more if negative. */
bool haul_digits_fit(const char *digits, size_t count, bool negative, uint64_t limit);

/* ---- Dates ---- */

typedef struct haul_date
{
    size_t start, end; /* of the date within the cell; a time may come before or after it */
    int parts[3];
    haul_date_order fixed; /* if a long year comes first, or the month has a name */
    bool short_year;
    bool before_christ;
    bool named_month;
} haul_date;

#define HAUL_ISO_DATE_BYTES 10

const char *haul_order_name(haul_date_order order);

/* Finds something in the shape of a date. */
bool haul_date_find(haul_cell cell, haul_date *date);

/* Finds a leading date without separators, such as 150324 or 15Mar24, that needs an order. */
bool haul_date_find_compact(haul_cell cell, haul_date_order order, haul_date *date);

/* Whether it is a day of the calendar in that order.  If so, writes it as YYYY-MM-DD. */
bool haul_date_read(const haul_date *date, haul_date_order order, char out[HAUL_ISO_DATE_BYTES]);

/* Whether what follows a date starts with hours, minutes or seconds that no day has. */
bool haul_has_impossible_time(haul_cell rest);

/* ---- Kinds of value ---- */

/* Within the numbers, and from date to timestamp, a later kind holds all of an earlier one. */
typedef enum haul_kind
{
    HAUL_KIND_NONE,
    HAUL_KIND_INTEGER,
    HAUL_KIND_BIGINT,
    HAUL_KIND_NUMERIC,
    HAUL_KIND_DATE,
    HAUL_KIND_TIMESTAMP,
    HAUL_KIND_TIMESTAMPTZ,
    HAUL_KIND_TIME,
    HAUL_KIND_BOOLEAN,
    HAUL_KIND_UUID,
    HAUL_KIND_TEXT
} haul_kind;

/* What a value shows besides its kind. */
typedef enum haul_sign
{
    HAUL_SIGN_POINT,        /* 1.5 */
    HAUL_SIGN_COMMA,        /* 1,5 */
    HAUL_SIGN_EITHER_POINT, /* 1.234 */
    HAUL_SIGN_EITHER_COMMA, /* 1,234 */
    HAUL_SIGN_FRACTION,     /* certainly a number with a fraction */
    HAUL_SIGN_ODD_GROUPS,   /* 555 123 456, 192.168.100.200 */
    HAUL_SIGN_NOT_FINITE,   /* NaN, Infinity */
    HAUL_SIGN_FINITE,
    HAUL_SIGN_DMY,           /* 31/12/2024 */
    HAUL_SIGN_MDY,           /* 12/31/2024 */
    HAUL_SIGN_EITHER_ORDER,  /* 01/02/2024 */
    HAUL_SIGN_SHORT_YEAR,    /* 01/02/24 */
    HAUL_SIGN_TRUE_LETTER,   /* t */
    HAUL_SIGN_FALSE_LETTER,  /* f */
    HAUL_SIGN_UNMARKED,      /* 7 */
    HAUL_SIGN_LIST,          /* 3,12 or 101,102: a number, or a list of whole numbers */
    HAUL_SIGN_NO_LIST,       /* 3,05 or 1,234.5: a number with a comma, and no such list */
    HAUL_SIGN_HARDLY_LIST,   /* 0,5 or -1,5 or 1,234: an unusual list */
    HAUL_SIGN_ONE_DECIMAL,   /* 4,5 */
    HAUL_SIGN_MORE_DECIMALS, /* 3,12 */

    /* What haul_judge_commas() concludes for a field with HAUL_SIGN_LIST. */
    HAUL_SIGN_KEPT_AS_LIST,
    HAUL_SIGN_GUESSED_NUMBER,
    HAUL_SIGN_COUNT
} haul_sign;

#define HAUL_SIGN(name) (1U << HAUL_SIGN_##name)

/* The narrowest kind that keeps a trimmed value whole.  Adds to *signs, even if that is text. */
haul_kind haul_kind_of(haul_cell cell, const haul_file_options *options, unsigned *signs);
haul_kind haul_kind_join(haul_kind a, haul_kind b);
const char *haul_kind_sql(haul_kind kind);
haul_kind haul_kind_named(const char *sql); /* HAUL_KIND_NONE for any other type */

/* Whether what follows a date is nothing, or a time of day and perhaps a zone, in a plain form. */
bool haul_is_plain_time(haul_cell rest);

/* Whether the value is one of the usual ways to say that there is none, such as NA. */
bool haul_means_missing(haul_cell cell);

#endif
