/*
 * spelling.c: reads the spellings of dates and times that spelling.h lists.
 *
 * Each read_*() function returns what follows the part that it read, or NULL if that part is not
 * one of those spellings.
 */
#include "core/value/spelling.h"

#include "support/ascii.h"

#define MONTHS 12

/* The full names of the months come first, in order. */
const char *const haul_spelling_words[] = {
    "january", "february", "march",    "april", "may", "june", "july", "august", "september",
    "october", "november", "december", "jan",   "feb", "mar",  "apr",  "jun",    "jul",
    "aug",     "sep",      "sept",     "oct",   "nov", "dec",  "am",   "pm",     NULL};

/* One of the three fields of a date, or a number in a time. */
typedef struct date_field
{
    uint32_t value;
    uint32_t digits; /* 0 for the name of a month */
} date_field;

/* Reads a number of 1, 2 or 4 digits.  The server can take three digits for a day of the year. */
haul_inline const char *
read_number(const char *at, const char *end, date_field *field)
{
    const char *start = at;
    uint32_t value = 0;

    for (; at < end && haul_is_digit(*at); at++)
        value = value * 10 + (uint32_t) (*at - '0');
    *field = (date_field){value, (uint32_t) (at - start)};
    return field->digits == 2 || field->digits == 4 || field->digits == 1 ? at : NULL;
}

/* Reads the name of a month, in any case: in full, as its first three letters, or as "sept". */
static const char *
read_month(const char *at, const char *end, date_field *field)
{
    uint32_t start = (haul_read32(at) & 0xFFFFFF) | 0x202020;
    size_t length = 0;

    while (at + length < end && (uint8_t) ((at[length] | 0x20) - 'a') < 26)
        length++;
    for (uint32_t month = 0; month < MONTHS && length >= 3; month++)
        if ((haul_read32(haul_spelling_words[month]) & 0xFFFFFF) == start)
        {
            bool known = length == 3 || haul_equals_any_case(at, length, "sept") ||
                         haul_equals_any_case(at, length, haul_spelling_words[month]);

            *field = (date_field){month + 1, 0};
            return known ? at + length : NULL;
        }
    return NULL;
}

haul_inline const char *
read_field(const haul_value_settings *settings, const char *at, const char *end, date_field *field)
{
    if (haul_likely(haul_is_digit(*at)))
        return read_number(at, end, field);
    return settings->usual_zone_names ? read_month(at, end, field) : NULL;
}

/*
 * Reads what stands between two fields, which more must follow.  *separator becomes a slash, a dot,
 * a hyphen or a space.  A comma and a space count as a space.
 */
haul_inline const char *
read_separator(const char *at, const char *end, char *separator)
{
    if (at == NULL || end - at < 2)
        return NULL;
    at += at[0] == ',' && at[1] == ' ';
    *separator = *at;
    return (*at == ' ' || (*at >= '-' && *at <= '/')) && at + 1 < end ? at + 1 : NULL;
}

/*
 * Gives the three fields their meanings, as DecodeNumber() does, and checks the date as
 * ValidateDate() does.  Only the first or the second field can be a name.
 */
haul_inline bool
resolve_date(haul_date_style_order order, const date_field fields[3], int32_t *days)
{
    bool named = fields[0].digits == 0 || fields[1].digits == 0;
    bool month_first =
        named ? fields[0].digits == 0 : fields[0].digits < 4 && order == HAUL_DATE_STYLE_MDY;
    date_field month = month_first ? fields[0] : fields[1];
    date_field first = month_first ? fields[1] : fields[0];
    date_field last = fields[2];

    /* Beside a month's name, four digits are the year in any order. */
    bool long_year_last = named && last.digits == 4;
    bool year_first = (first.digits == 4 && (named || !month_first)) ||
                      (order == HAUL_DATE_STYLE_YMD && !long_year_last);
    date_field year = year_first ? first : last;
    date_field day = year_first ? last : first;

    if (order == HAUL_DATE_STYLE_UNKNOWN && first.digits != 4 && !long_year_last)
        return false;
    if (year.digits == 2)
        year.value += year.value < 70 ? 2000 : 1900;
    if (year.digits < 2 || year.value == 0 || month.digits == 4 || month.value > MONTHS ||
        day.digits - 1 >= 2 || !haul_month_has_day((int32_t) year.value, month.value, day.value))
        return false;
    *days = haul_day_of_date(year.value, month.value, day.value);
    return true;
}

/* Reads H:MM or HH:MM, and perhaps seconds and their fraction; compare DecodeTimeCommon(). */
haul_inline const char *
read_clock(const char *at, const char *end, uint32_t *hour, haul_spelled *spelled)
{
    size_t wide = at[1] != ':';
    uint32_t minute = haul_two_digits(at + wide + 2);
    uint32_t second = 0;

    *hour = wide ? haul_two_digits(at) : (uint8_t) (*at - '0');
    if ((size_t) (end - at) < wide + 4 || at[wide + 1] != ':' || *hour > (wide ? 23 : 9) ||
        minute > 59)
        return NULL;
    at += wide + 4;
    if (end - at >= 3 && *at == ':')
    {
        second = haul_two_digits(at + 1);
        at = haul_read_fraction(at + 3, end, &spelled->micros);
    }
    spelled->seconds = (int32_t) (minute * 60 + second);
    return second <= 59 ? at : NULL;
}

/* Reads a clock, and perhaps AM or PM and an offset.  Returns whether the text ends with that. */
haul_inline bool
read_time_to_end(const haul_value_settings *settings, const char *at, const char *end,
                 haul_spelled *spelled)
{
    uint32_t hour;
    const char *word;
    uint32_t letters;

    at = read_clock(at, end, &hour, spelled);
    if (at == NULL)
        return false;
    word = at + (*at == ' ');
    letters = haul_read16(word) | 0x2020U;
    if (end - word >= 2 && (letters == haul_read16("am") || letters == haul_read16("pm")))
    {
        /* Without a space, the server would take what follows for more of the word. */
        at = word + 2;
        if (!settings->usual_zone_names || hour > 12 || (at < end && *at != ' '))
            return false;
        hour = hour % 12 + 12 * (uint32_t) (letters == haul_read16("pm"));
    }
    spelled->seconds += (int32_t) hour * 3600;
    spelled->has_offset = at < end;
    if (at == end)
        return true;
    at += end - at > 1 && at[0] == ' ' && at[1] != 'U' && at[1] != ' ';
    return haul_read_offset(settings, at, (size_t) (end - at), &spelled->offset);
}

bool
haul_read_spelled_time(const haul_value_settings *settings, const haul_cell *cell,
                       haul_spelled *spelled)
{
    *spelled = (haul_spelled){0};
    return read_time_to_end(settings, cell->data, cell->data + cell->length, spelled);
}

bool
haul_read_spelled_date(const haul_value_settings *settings, const haul_cell *cell,
                       haul_spelled *spelled)
{
    const char *at = cell->data;
    const char *end = at + cell->length;
    date_field fields[3];
    char separators[3];
    bool named;

    *spelled = (haul_spelled){0};
    if (!(at = read_separator(read_field(settings, at, end, &fields[0]), end, &separators[0])) ||
        !(at = read_separator(read_field(settings, at, end, &fields[1]), end, &separators[1])) ||
        !(at = read_number(at, end, &fields[2])))
        return false;
    named = fields[0].digits == 0 || fields[1].digits == 0;
    if (separators[0] != separators[1] || (separators[0] == ' ' && !named) ||
        !resolve_date(settings->date_order, fields, &spelled->days))
        return false;
    if (at == end)
        return true;
    if (*at == 'T' && !named && settings->usual_zone_names)
        return read_time_to_end(settings, at + 1, end, spelled);
    at = read_separator(at, end, &separators[2]);
    return at != NULL && separators[2] == ' ' && read_time_to_end(settings, at, end, spelled);
}

bool
haul_read_unusual_offset(const haul_value_settings *settings, const char *at, size_t length,
                         int32_t *offset)
{
    uint32_t minutes = haul_two_digits(at + (length == 5 ? 3 : 4));
    uint32_t seconds = length == 5 ? 0 : haul_two_digits(at + 7);

    *offset = 0;
    if (length == 4)
        return settings->usual_zone_names && memcmp(at, " UTC", 4) == 0;
    if (!(length == 5 || (length == 9 && at[3] == ':' && at[6] == ':')) ||
        (*at != '+' && *at != '-') || haul_two_digits(at + 1) > HAUL_MAX_OFFSET_HOURS ||
        minutes > 59 || seconds > 59)
        return false;
    *offset =
        (int32_t) (haul_two_digits(at + 1) * 3600 + minutes * 60 + seconds) * (*at == '-' ? -1 : 1);
    return true;
}
