/*
 * number_format.c: reads the codes of number formats, and writes a cell's number by its format.
 *
 * Numbers are handled as decimal digits, so that what a writer stored exactly stays exact.  Only
 * dates and numbers of over 15 digits go through a double.
 */
#include "cli/input/workbook/number_format.h"

#include "core/value/from_chars.h"
#include "support/ascii.h"
#include "support/calendar.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

/* The most digits that a stored number may have, and the most zeros that are added to it. */
#define MOST_DIGITS 60
#define MOST_ZEROS 30

/* A fraction that rounds to so few digits at the 15th has only the noise of binary arithmetic. */
#define CLEAN_DIGITS 12

/* A time of more days than this is taken for a moment whose date the format hides. */
#define MOST_DAYS_OF_A_TIME 366

#define MILLIS_PER_DAY (HAUL_SECONDS_PER_DAY * INT64_C(1000))

/* ---- Formats ---- */

/* What a section of a format's code has, outside its literal text. */
typedef struct code_marks
{
    bool general, day_or_year, clock, elapsed;
    size_t most_ms; /* the longest run of the letter m, which is a month or a minute */
    bool placeholder, point, scales;
    size_t digits, places; /* the zeros on each side of the point */
} code_marks;

/* Notes what starts at `at`, and returns what follows that. */
static const char *
take_mark(const char *at, code_marks *marks)
{
    static const char *const words[] = {"General", "AM/PM", "A/P"};
    char letter = haul_ascii_lower(*at);
    size_t run;

    marks->general |= strncasecmp(at, words[0], strlen(words[0])) == 0;
    for (size_t i = 0; i < haul_lengthof(words); i++)
        if (strncasecmp(at, words[i], strlen(words[i])) == 0)
            return at + strlen(words[i]);
    switch (letter)
    {
        case '"':
        case '[':
            run = strcspn(++at, letter == '"' ? "\"" : "]");
            marks->elapsed |= letter == '[' && run > 0 && strspn(at, "hHmMsS") == run;
            return at + run + (at[run] != '\0');
        case '\\':
        case '_':
        case '*':
            return at + 1 + (at[1] != '\0');
        case 'm':
            run = strspn(at, "mM");
            marks->most_ms = haul_max(marks->most_ms, run);
            return at + run;
        case '0':
        case '#':
        case '?':
            /* Zeros after a second are its decimals. */
            marks->placeholder |= !marks->clock && !marks->elapsed && !marks->day_or_year;
            *(marks->point ? &marks->places : &marks->digits) += letter == '0';
            return at + 1;
        default:
            marks->day_or_year |= letter == 'd' || letter == 'y';
            marks->clock |= letter == 'h' || letter == 's';
            marks->point |= letter == '.';
            marks->scales |= letter == '%' || letter == 'e' || letter == '/' ||
                             (letter == ',' && (at[1] == '\0' || strchr("0#?", at[1]) == NULL));
            return at + 1;
    }
}

/*
 * Notes the first section that shows the number, and returns its start.  One before it may have
 * only literal text, as in [=0]"none";yyyy-mm-dd.
 */
static const char *
take_section(const char *code, code_marks *marks)
{
    for (const char *at = code;; code = ++at)
    {
        *marks = (code_marks){0};
        while (*at != '\0' && *at != ';')
            at = take_mark(at, marks);
        if (*at == '\0' || marks->general || marks->placeholder || marks->day_or_year ||
            marks->most_ms > 0 || marks->clock || marks->elapsed)
            return code;
    }
}

/* Sets the format's pattern if the code is zeros with hyphens between them. */
static void
find_pattern(const char *code, haul_number_format *format)
{
    char pattern[sizeof(format->pattern)] = {0};
    size_t length = 0;

    for (; *code != '\0' && *code != ';'; code++)
        if (strchr("0-\\\"", *code) == NULL || length == sizeof(pattern) - 1)
            return;
        else if (*code == '0' || *code == '-')
            pattern[length++] = *code;
    if (pattern[0] == '0' && pattern[length - 1] == '0' && strchr(pattern, '-') != NULL)
        memcpy(format->pattern, pattern, sizeof(pattern));
}

haul_number_format
haul_number_format_of_code(const char *code)
{
    haul_number_format format = {0};
    code_marks marks;
    const char *section = take_section(code, &marks);
    bool has_date = marks.day_or_year || marks.most_ms > (marks.clock ? 2 : 0);

    if (marks.placeholder)
    {
        format.digits = marks.scales ? 0 : (uint8_t) haul_min(marks.digits, MOST_ZEROS);
        format.places = marks.scales ? 0 : (uint8_t) haul_min(marks.places, MOST_ZEROS);
        find_pattern(section, &format);
    }
    else if (marks.elapsed)
        format.shown_as = HAUL_SHOWN_DURATION;
    else if (marks.clock)
        format.shown_as = has_date ? HAUL_SHOWN_TIMESTAMP : HAUL_SHOWN_TIME;
    else if (has_date)
        format.shown_as = HAUL_SHOWN_DATE;
    return format;
}

haul_number_format
haul_number_format_of_id(uint32_t id)
{
    /* A code of the same effect for each built-in format, with those of East Asia and Thailand. */
    static const struct
    {
        uint32_t first, last;
        const char *code;
    } built_in[] = {{2, 2, "0.00"},  {4, 4, "0.00"},   {7, 8, "0.00"},   {14, 17, "d"},
                    {18, 21, "h"},   {22, 22, "d h"},  {27, 31, "d"},    {32, 33, "h"},
                    {36, 36, "d"},   {39, 40, "0.00"}, {43, 44, "0.00"}, {45, 45, "h"},
                    {46, 46, "[h]"}, {47, 47, "h"},    {50, 58, "d"},    {71, 74, "d"},
                    {75, 76, "h"},   {77, 77, "d h"},  {78, 78, "h"},    {79, 79, "[h]"},
                    {80, 80, "h"},   {81, 81, "d"}};

    /* These four are times in Chinese, and dates in Japanese and Korean. */
    if (id == 34 || id == 35 || id == 55 || id == 56)
        return (haul_number_format){HAUL_SHOWN_DATE_OR_TIME};
    for (size_t i = 0; i < haul_lengthof(built_in); i++)
        if (id >= built_in[i].first && id <= built_in[i].last)
            return haul_number_format_of_code(built_in[i].code);
    return (haul_number_format){0};
}

/* ---- Numbers ---- */

/* The number 0.DIGITS times 10 to the power `point`.  The digits have no zero at either end. */
typedef struct decimal
{
    char digits[MOST_DIGITS];
    int count, point;
    bool negative;
    bool is_bare; /* it was written with neither a point nor an exponent */
} decimal;

/* Reads XML Schema's double, except for its infinities and NaN. */
static bool
read_decimal(const char *at, const char *end, decimal *number)
{
    bool has_digit = false, has_point = false;

    number->count = number->point = 0;
    number->negative = at < end && *at == '-';
    at += at < end && (*at == '-' || *at == '+');
    for (; at < end && (haul_is_digit(*at) || (*at == '.' && !has_point)); at++)
    {
        has_point |= *at == '.';
        has_digit |= *at != '.';
        if (*at == '.' || (*at == '0' && number->count == 0))
            number->point -= *at == '0' && has_point;
        else if (number->count == MOST_DIGITS)
            return false;
        else
        {
            number->digits[number->count++] = *at;
            number->point += !has_point;
        }
    }
    number->is_bare = !has_point && at == end;
    if (end - at > 1 && haul_ascii_lower(*at) == 'e')
    {
        int sign = *++at == '-' ? -1 : 1;
        uint64_t exponent;

        at += *at == '-' || *at == '+';
        if (!haul_take_digits(&at, end, 3, &exponent))
            return false;
        number->point += sign * (int) exponent;
    }
    while (number->count > 0 && number->digits[number->count - 1] == '0')
        number->count--;
    if (number->count == 0)
        *number = (decimal){0};
    return has_digit && at == end;
}

/*
 * Gives a double the fewest digits that tell it from its neighbours, since Excel stores 1.1 as
 * 1.1000000000000001.  The sum 0.30000000000000004 becomes the 0.3 that a sheet shows.
 */
static void
shorten(double value, decimal *number)
{
    for (int digits = HAUL_SHEET_DIGITS; digits <= DBL_DECIMAL_DIG; digits++)
    {
        char text[32];
        size_t length = (size_t) snprintf(text, sizeof(text), "%.*e", digits - 1, value);
        double again;

        (void) read_decimal(text, text + length, number);
        if ((number->count <= CLEAN_DIGITS && number->point < HAUL_SHEET_DIGITS) ||
            (haul_double_from_chars(text, length, &again) && again == value))
            return;
    }
}

static int
larger(int a, int b)
{
    return a > b ? a : b;
}

/* The digit that stands `index` places after the number's first. */
static char
digit_at(const decimal *number, int index)
{
    return (char) (index >= 0 && index < number->count ? number->digits[index] : '0');
}

static char *
write_decimal(char *to, const decimal *number, const haul_number_format *format)
{
    int places = larger(number->count - number->point, format->places);
    int index = number->point - larger(larger(number->point, 1), format->digits);

    if (format->pattern[0] != '\0' && places == 0 && !number->negative &&
        number->point <= format->digits)
    {
        for (const char *at = format->pattern; *at != '\0'; at++)
            *to++ = (char) (*at == '0' ? digit_at(number, index++) : *at);
        return to;
    }
    if (number->negative)
        *to++ = '-';
    if (number->point < -MOST_ZEROS || number->point - number->count > MOST_ZEROS)
        return to + sprintf(to, "%c%s%.*se%+d", number->digits[0], number->count > 1 ? "." : "",
                            number->count - 1, number->digits + 1, number->point - 1);
    for (; index < number->point + places; index++)
    {
        if (index == number->point)
            *to++ = '.';
        *to++ = digit_at(number, index);
    }
    return to;
}

/* ---- Dates and times ---- */

/* Writes a time of any number of hours. */
static char *
write_time(char *to, uint64_t millis)
{
    uint64_t hours = millis / 3600000;

    if (hours >= 100)
        to = haul_put_unsigned(to, hours / 100);
    haul_write_clock(to, (uint32_t) (millis / 1000 - hours / 100 * 360000));
    return haul_write_fraction(to + HAUL_CLOCK_LENGTH, (uint32_t) (millis % 1000 * 1000));
}

/* Writes the date of a serial number, or returns NULL if its year is not from 1 to 9999. */
static char *
write_day(char *to, int64_t serial, haul_date_system system)
{
    int64_t day = serial + (system == HAUL_DATES_1904 ? HAUL_SERIAL_EPOCH_1904 : HAUL_SERIAL_EPOCH);

    /* Excel shows two days that the calendar lacks.  They are left for the server to refuse. */
    if (system == HAUL_DATES_1900 && serial >= 0 && serial < HAUL_FIRST_SURE_SERIAL)
    {
        if (serial == 0 || serial == HAUL_FIRST_SURE_SERIAL - 1)
            return stpcpy(to, serial == 0 ? "1900-01-00" : "1900-02-29");
        day++;
    }
    if (day < HAUL_FIRST_DAY || day >= HAUL_END_DAY)
        return NULL;
    haul_write_date(to, (int32_t) day);
    return to + HAUL_DATE_LENGTH;
}

/* Writes a number of days, to the millisecond that a sheet keeps; or returns NULL. */
static char *
write_days(char *to, double days, haul_shown_as shown_as, haul_date_system system)
{
    int64_t millis, time;

    if (!(fabs(days) < HAUL_END_DAY - HAUL_FIRST_DAY))
        return NULL;
    millis = llround(days * MILLIS_PER_DAY);
    if (shown_as == HAUL_SHOWN_DATE_OR_TIME)
        shown_as = days >= 0 && days < 1 ? HAUL_SHOWN_TIME : HAUL_SHOWN_DATE;
    if (shown_as == HAUL_SHOWN_DURATION ||
        (shown_as == HAUL_SHOWN_TIME && fabs(days) <= MOST_DAYS_OF_A_TIME))
    {
        *to = '-';
        return write_time(to + (millis < 0), (uint64_t) (millis < 0 ? -millis : millis));
    }
    time = (millis % MILLIS_PER_DAY + MILLIS_PER_DAY) % MILLIS_PER_DAY;
    to = write_day(to, (millis - time) / MILLIS_PER_DAY, system);
    if (to == NULL || (shown_as == HAUL_SHOWN_DATE && time == 0))
        return to;
    *to = ' ';
    return write_time(to + 1, (uint64_t) time);
}

size_t
haul_show_number(haul_cell stored, const haul_number_format *format, haul_date_system system,
                 char out[HAUL_SHOWN_BYTES])
{
    bool is_time = format->shown_as != HAUL_SHOWN_NUMBER;
    decimal number;
    bool is_long;
    double value;
    char *end = NULL;

    if (!read_decimal(stored.data, stored.data + stored.length, &number))
        return 0;
    is_long = number.count > HAUL_SHEET_DIGITS && !number.is_bare;
    if ((is_time || is_long) &&
        haul_double_from_chars(stored.data + (stored.data[0] == '+'),
                               stored.length - (stored.data[0] == '+'), &value))
    {
        if (is_time)
            end = write_days(out, value, format->shown_as, system);
        if (end == NULL && is_long && isnormal(value))
            shorten(value, &number);
    }
    return (size_t) ((end != NULL ? end : write_decimal(out, &number, format)) - out);
}

size_t
haul_show_iso_date(haul_cell stored, const haul_number_format *format, char out[HAUL_SHOWN_BYTES])
{
    const char *time = out + HAUL_DATE_LENGTH + 1;
    size_t length = stored.length;

    if (length >= HAUL_SHOWN_BYTES)
        return 0;
    *(char *) mempcpy(out, stored.data, length) = '\0';
    if (strspn(out, "0123456789+-.:DHMPSTYZ") != length)
        return 0;
    if (length <= HAUL_DATE_LENGTH || out[4] != '-' || out[HAUL_DATE_LENGTH] != 'T')
        return length;

    /* A sheet has no time zones, and shows a time with Z as it stands. */
    out[HAUL_DATE_LENGTH] = ' ';
    if (out[length - 1] == 'Z')
        out[--length] = '\0';
    if (format->shown_as == HAUL_SHOWN_DATE && time[strspn(time, "0:.")] == '\0')
        return HAUL_DATE_LENGTH;
    if (format->shown_as == HAUL_SHOWN_TIME && strncmp(out, "1899-12-3", 9) == 0)
    {
        length -= (size_t) (time - out);
        memmove(out, time, length);
    }
    return length;
}
