/*
 * kind.c: the narrowest type that keeps a value whole.
 *
 * This is stricter than the types' input functions on purpose: they accept 007, +1 and seven
 * decimals of a second, and give back something else.  In doubt, the answer is text.
 */
#include "cli/input/spelling.h"

#include <ctype.h>
#include <strings.h>

/* Well inside what numeric holds on either side of the point. */
#define LONGEST_NUMBER 1000

static bool
is_word(haul_cell cell, const char *word)
{
    return strlen(word) == cell.length && strncasecmp(cell.data, word, cell.length) == 0;
}

bool
haul_digits_fit(const char *digits, size_t count, bool negative, uint64_t limit)
{
    uint64_t value = 0;

    for (size_t i = 0; i < count && count <= 19; i++)
        value = value * 10 + (uint64_t) (digits[i] - '0');
    return count <= 19 && value <= limit + negative;
}

static haul_kind
integer_kind(const char *text, size_t length)
{
    bool negative = text[0] == '-';

    if (negative && text[1] == '0')
        return HAUL_KIND_TEXT;
    if (haul_digits_fit(text + negative, length - negative, negative, INT32_MAX))
        return HAUL_KIND_INTEGER;
    return haul_digits_fit(text + negative, length - negative, negative, INT64_MAX)
               ? HAUL_KIND_BIGINT
               : HAUL_KIND_NUMERIC;
}

/* What a number's commas show about whether it could as well be a list of whole numbers. */
static unsigned
comma_signs(haul_cell cell)
{
    const char *end = cell.data + cell.length;
    const char *comma = memchr(cell.data, ',', cell.length);
    size_t before, after;

    if (comma == NULL)
        return 0;
    for (const char *at = cell.data + (cell.data[0] == '-'); at < end; at++)
        if (*at == ',' ? at == cell.data || (end - at > 2 && at[1] == '0') : !haul_is_digit(*at))
            return HAUL_SIGN(NO_LIST);
    before = (size_t) (comma - cell.data);
    after = (size_t) (end - comma - 1);
    if (cell.data[0] == '0' || cell.data[0] == '-' || (before < 3 && after % 4 == 3))
        return HAUL_SIGN(LIST) | HAUL_SIGN(HARDLY_LIST);
    if (after % 4 == 3)
        return HAUL_SIGN(LIST);
    return HAUL_SIGN(LIST) | (after == 1 ? HAUL_SIGN(ONE_DECIMAL) : HAUL_SIGN(MORE_DECIMALS));
}

static haul_kind
number_kind(haul_cell cell, char mark, unsigned *signs)
{
    char text[LONGEST_NUMBER];
    haul_number point = {0};
    haul_number comma = {0};
    const haul_number *number;

    if (cell.length > sizeof(text))
        return HAUL_KIND_NONE;
    if (mark != ',')
        point = haul_number_read(cell, '.', text);
    if (mark != '.' && (!point.valid || point.fraction || point.grouped))
        comma = haul_number_read(cell, ',', point.valid ? NULL : text);
    if (!point.valid && !comma.valid)
        return HAUL_KIND_NONE;

    number = point.valid ? &point : &comma;
    *signs |= HAUL_SIGN(FINITE) |
              (number->fraction || number->grouped ? comma_signs(cell) : HAUL_SIGN(UNMARKED));
    if (point.valid && comma.valid && point.fraction != comma.fraction)
    {
        *signs |= point.fraction ? HAUL_SIGN(EITHER_POINT) : HAUL_SIGN(EITHER_COMMA);
        return number->decorated ? HAUL_KIND_TEXT : HAUL_KIND_NUMERIC;
    }
    if (point.valid != comma.valid && (number->fraction || number->grouped))
        *signs |= point.valid ? HAUL_SIGN(POINT) : HAUL_SIGN(COMMA);
    if (number->fraction)
        *signs |= HAUL_SIGN(FRACTION);
    else if (number->oddly_grouped && mark == '\0')
        *signs |= HAUL_SIGN(ODD_GROUPS);

    if (number->decorated)
        return HAUL_KIND_TEXT;
    if (number->fraction || number->exponent)
        return HAUL_KIND_NUMERIC;
    return integer_kind(text, number->length);
}

/* Takes from `fewest` to two digits, if they are at most limit. */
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

static bool
take(haul_cell *rest, const char *text)
{
    size_t length = strlen(text);

    if (rest->length < length || strncasecmp(rest->data, text, length) != 0)
        return false;
    rest->data += length;
    rest->length -= (uint32_t) length;
    return true;
}

static bool
take_time(haul_cell *rest)
{
    haul_cell hour = *rest;

    if (!take_number(rest, 1, 23) || !take(rest, ":") || !take_number(rest, 2, 59))
        return false;
    if (take(rest, ":"))
    {
        if (!take_number(rest, 2, 59))
            return false;
        if (take(rest, "."))
        {
            if (!take_number(rest, 1, 99))
                return false;
            for (int pairs = 1; pairs < 3; pairs++) /* of the six decimals that are kept */
                (void) take_number(rest, 1, 99);
            while (take(rest, "0"))
                continue;
        }
    }
    return !(take(rest, " AM") || take(rest, " PM")) || take_number(&hour, 1, 12);
}

static bool
take_zone(haul_cell *rest)
{
    (void) take(rest, " ");
    if (take(rest, "Z") || take(rest, "UTC"))
        return true;
    if (!(take(rest, "+") || take(rest, "-")) || !take_number(rest, 2, 15))
        return false;
    (void) take(rest, ":");
    return rest->length == 0 || take_number(rest, 2, 59);
}

/* Whether the date is a day of the calendar in some order that is open to it. */
static bool
is_day(const haul_date *date, haul_date_order given, unsigned *signs)
{
    char first[HAUL_ISO_DATE_BYTES], second[HAUL_ISO_DATE_BYTES];
    bool dmy, mdy;

    if (given != HAUL_ORDER_UNKNOWN)
        return haul_date_read(date, given, first);
    if (date->short_year)
    {
        *signs |= HAUL_SIGN(SHORT_YEAR);
        return false;
    }
    dmy = haul_date_read(date, HAUL_ORDER_DMY, first);
    if (date->fixed != HAUL_ORDER_UNKNOWN)
        return dmy;
    mdy = haul_date_read(date, HAUL_ORDER_MDY, second);
    if (dmy != mdy)
        *signs |= dmy ? HAUL_SIGN(DMY) : HAUL_SIGN(MDY);
    else if (dmy && memcmp(first, second, sizeof(first)) != 0)
        *signs |= HAUL_SIGN(EITHER_ORDER);
    return dmy || mdy;
}

/* The kind of a value that has this after its date. */
static haul_kind
kind_after_date(haul_cell rest)
{
    if (rest.length == 0)
        return HAUL_KIND_DATE;
    if (!(take(&rest, "T") || take(&rest, " ") || take(&rest, ", ")) || !take_time(&rest))
        return HAUL_KIND_TEXT;
    if (rest.length == 0)
        return HAUL_KIND_TIMESTAMP;
    return take_zone(&rest) && rest.length == 0 ? HAUL_KIND_TIMESTAMPTZ : HAUL_KIND_TEXT;
}

bool
haul_is_plain_time(haul_cell rest)
{
    return kind_after_date(rest) != HAUL_KIND_TEXT;
}

static haul_kind
moment_kind(haul_cell cell, haul_date_order given, unsigned *signs)
{
    haul_cell rest = cell;
    haul_date date;
    unsigned shown = 0;
    bool valid;

    if (!haul_date_find(cell, &date))
        return take_time(&rest) && rest.length == 0 ? HAUL_KIND_TIME : HAUL_KIND_TEXT;
    valid = is_day(&date, given, &shown);

    /* 1 2 2024 and 1,2,2024 may as well be lists, and 1 2 3 is more likely one. */
    if (date.start > 0 ||
        (!date.named_month && strchr(" ,", cell.data[strspn(cell.data, "0123456789")]) != NULL))
    {
        *signs |= shown & ~HAUL_SIGN(SHORT_YEAR);
        return HAUL_KIND_TEXT;
    }
    *signs |= shown;
    rest.data += date.end;
    rest.length -= (uint32_t) date.end;
    return valid ? kind_after_date(rest) : HAUL_KIND_TEXT;
}

static bool
is_uuid(haul_cell cell)
{
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

    if (cell.length != sizeof(shape) - 1)
        return false;
    for (size_t i = 0; i < cell.length; i++)
        if (shape[i] == '-' ? cell.data[i] != '-' : !isxdigit((unsigned char) cell.data[i]))
            return false;
    return true;
}

haul_kind
haul_kind_of(haul_cell cell, const haul_file_options *options, unsigned *signs)
{
    haul_kind kind;

    if (cell.length == 0)
        return HAUL_KIND_TEXT;
    kind = number_kind(cell, options->decimal, signs);
    if (kind != HAUL_KIND_NONE)
        return kind;
    if (is_uuid(cell))
        return HAUL_KIND_UUID;
    if (cell.length == 1 && (cell.data[0] == 't' || cell.data[0] == 'f'))
    {
        *signs |= cell.data[0] == 't' ? HAUL_SIGN(TRUE_LETTER) : HAUL_SIGN(FALSE_LETTER);
        return HAUL_KIND_BOOLEAN;
    }
    if (is_word(cell, "true") || is_word(cell, "false"))
        return HAUL_KIND_BOOLEAN;
    if (is_word(cell, "NaN") || is_word(cell, "Infinity") || is_word(cell, "-Infinity") ||
        is_word(cell, "inf") || is_word(cell, "-inf"))
    {
        *signs |= HAUL_SIGN(NOT_FINITE);
        return HAUL_KIND_NUMERIC;
    }
    return moment_kind(cell, options->date_order, signs);
}

haul_kind
haul_kind_join(haul_kind a, haul_kind b)
{
    haul_kind narrower = a < b ? a : b;
    haul_kind wider = a < b ? b : a;

    if (narrower == wider || narrower == HAUL_KIND_NONE || wider <= HAUL_KIND_NUMERIC ||
        (narrower == HAUL_KIND_DATE && wider == HAUL_KIND_TIMESTAMP))
        return wider;
    return HAUL_KIND_TEXT;
}

const char *
haul_kind_sql(haul_kind kind)
{
    static const char *const names[] = {[HAUL_KIND_NONE] = "text",
                                        [HAUL_KIND_INTEGER] = "integer",
                                        [HAUL_KIND_BIGINT] = "bigint",
                                        [HAUL_KIND_NUMERIC] = "numeric",
                                        [HAUL_KIND_DATE] = "date",
                                        [HAUL_KIND_TIMESTAMP] = "timestamp",
                                        [HAUL_KIND_TIMESTAMPTZ] = "timestamptz",
                                        [HAUL_KIND_TIME] = "time",
                                        [HAUL_KIND_BOOLEAN] = "boolean",
                                        [HAUL_KIND_UUID] = "uuid",
                                        [HAUL_KIND_TEXT] = "text"};

    return names[kind];
}

haul_kind
haul_kind_named(const char *sql)
{
    haul_kind kind = HAUL_KIND_TEXT;

    while (kind != HAUL_KIND_NONE && strcmp(haul_kind_sql(kind), sql) != 0)
        kind--;
    return kind;
}

bool
haul_means_missing(haul_cell cell)
{
    static const char *const words[] = {
        "NULL",    "NA",    "N/A",   "#N/A",       "None",
        "nil",     "\\N",   "-",     "?",          "#DIV/0!",
        "#VALUE!", "#REF!", "#NUM!", "0000-00-00", "0000-00-00 00:00:00"};

    for (size_t i = 0; i < haul_lengthof(words); i++)
        if (is_word(cell, words[i]))
            return true;
    return false;
}
