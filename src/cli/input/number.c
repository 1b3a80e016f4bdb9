/*
 * number.c: reads a number as people write it, given its decimal mark.
 *
 * Grouping has to be exact (threes, or the Indian twos and a three), because the readings that
 * fail are what settles a column's mark.
 */
#include "cli/input/number.h"

#include "support/digits.h"

#define TYPOGRAPHIC_MINUS "\xE2\x88\x92"

/* Longer exponents could leave numeric's range. */
#define EXPONENT_DIGITS 3

/* The state of one reading: the bytes that are left, and the result so far. */
typedef struct number_scan
{
    const char *at, *end;
    char *out;
    haul_number number;
} number_scan;

/* Passes over `text`, if that comes next. */
static bool
take(number_scan *scan, const char *text)
{
    const char *at = scan->at;

    for (; *text != '\0'; text++, at++)
        if (at == scan->end || *at != *text)
            return false;
    scan->at = at;
    return true;
}

/* Adds a byte to PostgreSQL's spelling of the number. */
static void
put(number_scan *scan, char byte)
{
    if (scan->out != NULL)
        scan->out[scan->number.length] = byte;
    scan->number.length++;
}

/* Copies a run of digits, and returns its length. */
static size_t
take_digits(number_scan *scan)
{
    size_t count = 0;

    for (; scan->at < scan->end && haul_is_digit(*scan->at); count++)
        put(scan, *scan->at++);
    return count;
}

/* Passes over a thousands separator other than the mark. Returns its entry in a table, or NULL. */
static const char *
take_separator(number_scan *scan, char mark)
{
    /* The last three are the no-break space, its narrow form, and the typographic apostrophe. */
    static const char *const separators[] = {
        ",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"};

    if (scan->at == scan->end || *scan->at == mark)
        return NULL;
    for (size_t i = 0; i < haul_lengthof(separators); i++)
        if (take(scan, separators[i]))
            return separators[i];
    return NULL;
}

/*
 * Reads the digits before the mark. False if they are grouped unevenly, or by several separators.
 */
static bool
take_whole_part(number_scan *scan, char mark)
{
    bool zero_first = scan->at < scan->end && *scan->at == '0';
    size_t group = take_digits(scan);
    const char *separator = take_separator(scan, mark);
    const char *next = separator;
    bool indian = false;

    scan->number.digits = group;
    scan->number.decorated |= zero_first && group > 1;
    if (separator == NULL)
        return true;
    if (group == 0 || group > 3 || zero_first)
        return false;
    scan->number.grouped = true;
    scan->number.oddly_grouped = strchr(". '", separator[0]) != NULL;
    for (bool first = true; next == separator; first = false)
    {
        size_t before = group;

        group = take_digits(scan);
        scan->number.digits += group;
        next = take_separator(scan, mark);
        indian = indian || (first && before <= 2 && group == 2 && separator[0] == ',');
        if (group != (indian && next != NULL ? 2 : 3))
            return false;
    }
    return next == NULL;
}

/* Reads an exponent, if there is one. False if it has no digits. */
static bool
take_exponent(number_scan *scan)
{
    size_t digits;

    if (!take(scan, "e") && !take(scan, "E"))
        return true;
    put(scan, 'e');
    scan->number.exponent = true;
    if (take(scan, "-"))
        put(scan, '-');
    else if (!take(scan, "+") && !scan->number.fraction)
        scan->number.decorated = true; /* 12E3 is more likely a code */
    digits = take_digits(scan);
    scan->number.decorated |= digits > EXPONENT_DIGITS;
    return digits > 0;
}

/*
 * Strips the minus sign as accountants write it, (7.50) or 7.50-, and returns whether it was there.
 */
static bool
take_accounting_minus(number_scan *scan)
{
    if (scan->end - scan->at < 2 ||
        (scan->end[-1] != '-' && (scan->end[-1] != ')' || !take(scan, "("))))
        return false;
    scan->end--;
    return true;
}

haul_number
haul_number_read(haul_cell cell, char mark, char *out)
{
    number_scan scan = {.at = cell.data, .end = cell.data + cell.length, .out = out};
    size_t decimals = 0;
    bool accounting = take_accounting_minus(&scan);

    if (accounting || take(&scan, "-") || take(&scan, TYPOGRAPHIC_MINUS))
        put(&scan, '-');
    else if (take(&scan, "+"))
        scan.number.decorated = true;
    if (!take_whole_part(&scan, mark))
        return scan.number;
    if (scan.at < scan.end && *scan.at == mark)
    {
        scan.at++;
        put(&scan, '.');
        decimals = take_digits(&scan);
        scan.number.fraction = true;
        scan.number.decorated |= decimals == 0;
    }
    scan.number.decorated |= accounting && !scan.number.fraction; /* (1) may mark a footnote */
    scan.number.valid =
        scan.number.digits + decimals > 0 && take_exponent(&scan) && scan.at == scan.end;
    return scan.number;
}
