/*
 * evidence.c: classifies one value, in all the notations that a delimited file may use.
 *
 * This is stricter than the types' input functions on purpose: they accept 007 and +1, and give
 * back something else. In doubt, the answer is text.
 */
#include "cli/input/evidence.h"

#include "cli/input/number.h"
#include "support/ascii.h"

/*
 * A longer number is text. The limit is well inside what numeric holds on either side of the point.
 */
#define LONGEST_NUMBER 1000

bool
haul_is_among(haul_cell cell, const char *const *words)
{
    while (*words != NULL && !haul_equals_any_case(cell.data, cell.length, *words))
        words++;
    return *words != NULL;
}

/* The narrowest type for a whole number as PostgreSQL writes it. "-0" would lose its sign. */
static haul_inferred_type
integer_type(const char *text, size_t length)
{
    bool negative = text[0] == '-';

    if (negative && text[1] == '0')
        return HAUL_INFERRED_TEXT;
    if (haul_digits_fit(text + negative, length - negative, negative, INT32_MAX))
        return HAUL_INFERRED_INTEGER;
    return haul_digits_fit(text + negative, length - negative, negative, INT64_MAX)
               ? HAUL_INFERRED_BIGINT
               : HAUL_INFERRED_NUMERIC;
}

/*
 * What a number's commas show about whether it could as well be a list of whole numbers. A count of
 * bytes after the first comma that is 3, 7, 11... means groups of three digits.
 */
static unsigned
comma_evidence(haul_cell cell)
{
    const char *end = cell.data + cell.length;
    const char *comma = memchr(cell.data, ',', cell.length);
    size_t before, after;

    if (comma == NULL)
        return 0;
    for (const char *at = cell.data + (cell.data[0] == '-'); at < end; at++)
        if (*at == ',' ? at == cell.data || (end - at > 2 && at[1] == '0') : !haul_is_digit(*at))
            return HAUL_SHOWS(NO_LIST);
    before = (size_t) (comma - cell.data);
    after = (size_t) (end - comma - 1);
    if (cell.data[0] == '0' || cell.data[0] == '-' || (before < 3 && after % 4 == 3))
        return HAUL_SHOWS(LIST) | HAUL_SHOWS(HARDLY_LIST);
    if (after % 4 == 3)
        return HAUL_SHOWS(LIST);
    return HAUL_SHOWS(LIST) | (after == 1 ? HAUL_SHOWS(ONE_DECIMAL) : HAUL_SHOWS(MORE_DECIMALS));
}

/*
 * The type of a value as a number, or HAUL_INFERRED_NONE if it is none. With a mark of 0, the value
 * is read with both marks, and the evidence says which of them worked.
 */
static haul_inferred_type
number_type(haul_cell cell, char mark, unsigned *evidence)
{
    char text[LONGEST_NUMBER];
    haul_number point = {0};
    haul_number comma = {0};
    const haul_number *number;

    if (cell.length > sizeof(text))
        return HAUL_INFERRED_NONE;
    if (mark != ',')
        point = haul_number_read(cell, '.', text);
    if (mark != '.' && (!point.valid || point.fraction || point.grouped))
        comma = haul_number_read(cell, ',', point.valid ? NULL : text);
    if (!point.valid && !comma.valid)
        return HAUL_INFERRED_NONE;

    number = point.valid ? &point : &comma;
    *evidence |= HAUL_SHOWS(FINITE) | (number->fraction || number->grouped ? comma_evidence(cell)
                                                                           : HAUL_SHOWS(UNMARKED));
    if (point.valid && comma.valid && point.fraction != comma.fraction)
    {
        *evidence |= point.fraction ? HAUL_SHOWS(EITHER_POINT) : HAUL_SHOWS(EITHER_COMMA);
        return number->decorated ? HAUL_INFERRED_TEXT : HAUL_INFERRED_NUMERIC;
    }
    if (point.valid != comma.valid && (number->fraction || number->grouped))
        *evidence |= point.valid ? HAUL_SHOWS(POINT) : HAUL_SHOWS(COMMA);
    if (number->fraction)
        *evidence |= HAUL_SHOWS(FRACTION);
    else if (number->oddly_grouped && mark == '\0')
        *evidence |= HAUL_SHOWS(ODD_GROUPS);

    if (number->decorated)
        return HAUL_INFERRED_TEXT;
    if (number->fraction || number->exponent)
        return HAUL_INFERRED_NUMERIC;
    return integer_type(text, number->length);
}

/*
 * Whether the date is a day of the calendar in some order that is open to it. If no order is given,
 * the evidence says in which.
 */
static bool
is_day(const haul_date *date, haul_date_order given, unsigned *evidence)
{
    char first[HAUL_ISO_DATE_BYTES], second[HAUL_ISO_DATE_BYTES];
    bool dmy, mdy;

    if (given != HAUL_ORDER_UNKNOWN)
        return haul_date_read(date, given, first);
    if (date->short_year)
    {
        *evidence |= HAUL_SHOWS(SHORT_YEAR);
        return false;
    }
    dmy = haul_date_read(date, HAUL_ORDER_DMY, first);
    if (date->fixed != HAUL_ORDER_UNKNOWN)
        return dmy;
    mdy = haul_date_read(date, HAUL_ORDER_MDY, second);
    if (dmy != mdy)
        *evidence |= dmy ? HAUL_SHOWS(DMY) : HAUL_SHOWS(MDY);
    else if (dmy && memcmp(first, second, sizeof(first)) != 0)
        *evidence |= HAUL_SHOWS(EITHER_ORDER);
    return dmy || mdy;
}

/* The type of a value that is a date, a timestamp or a time of day; text for any other. */
static haul_inferred_type
date_or_time_type(haul_cell cell, haul_date_order given, unsigned *evidence)
{
    haul_cell rest = cell;
    haul_date date;
    unsigned shown = 0;
    bool valid;

    if (!haul_date_find(cell, &date))
        return haul_is_time_of_day(cell) ? HAUL_INFERRED_TIME : HAUL_INFERRED_TEXT;
    valid = is_day(&date, given, &shown);

    /* 1 2 2024 and 1,2,2024 may as well be lists, and 1 2 3 is more likely one. */
    if (date.start > 0 ||
        (!date.named_month && strchr(" ,", cell.data[strspn(cell.data, "0123456789")]) != NULL))
    {
        *evidence |= shown & ~HAUL_SHOWS(SHORT_YEAR);
        return HAUL_INFERRED_TEXT;
    }
    *evidence |= shown;
    rest.data += date.end;
    rest.length -= (uint32_t) date.end;
    return valid ? haul_infer_after_date(rest) : HAUL_INFERRED_TEXT;
}

haul_inferred_type
haul_classify_value(haul_cell cell, const haul_file_options *options, unsigned *evidence)
{
    static const char *const booleans[] = {"true", "false", NULL};
    static const char *const not_finite[] = {"NaN", "Infinity", "-Infinity", "inf", "-inf", NULL};
    haul_inferred_type type;

    if (cell.length == 0)
        return HAUL_INFERRED_TEXT;
    type = number_type(cell, options->decimal, evidence);
    if (type != HAUL_INFERRED_NONE)
        return type;
    if (haul_is_uuid(cell))
        return HAUL_INFERRED_UUID;
    if (cell.length == 1 && (cell.data[0] == 't' || cell.data[0] == 'f'))
    {
        *evidence |= cell.data[0] == 't' ? HAUL_SHOWS(TRUE_LETTER) : HAUL_SHOWS(FALSE_LETTER);
        return HAUL_INFERRED_BOOLEAN;
    }
    if (haul_is_among(cell, booleans))
        return HAUL_INFERRED_BOOLEAN;
    if (haul_is_among(cell, not_finite))
    {
        *evidence |= HAUL_SHOWS(NOT_FINITE);
        return HAUL_INFERRED_NUMERIC;
    }
    return date_or_time_type(cell, options->date_order, evidence);
}

bool
haul_is_typed(const haul_file_options *options, haul_cell cell)
{
    unsigned evidence = 0;

    return haul_classify_value(haul_trimmed(cell), options, &evidence) != HAUL_INFERRED_TEXT ||
           (evidence & (HAUL_SHOWS(FINITE) | HAUL_SHOWS(SHORT_YEAR))) != 0;
}

bool
haul_means_missing(haul_cell cell)
{
    static const char *const words[] = {
        "NULL",    "NA",    "N/A",   "#N/A",       "None",
        "nil",     "\\N",   "-",     "?",          "#DIV/0!",
        "#VALUE!", "#REF!", "#NUM!", "0000-00-00", "0000-00-00 00:00:00",
        NULL};

    return haul_is_among(cell, words);
}
