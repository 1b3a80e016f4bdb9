/*
 * date.c: date and time.
 */
#include "core/value/calendar_group.h"

/* 5874898-01-01, the first day that the server cannot hold. */
#define END_OF_DATES 2145031949

#define TIME_ROOM 16

const char *
haul_read_long_fraction(const char *at, const char *end, int64_t *micros)
{
    /* Adding this rounds half to even, as rint() does. */
    const double whole_numbers = 0x1p52;
    const char *start = at;
    uint64_t digits;
    volatile double scaled; /* rounded by itself, as on the server: no fused multiply-add */

    /* Both operands of the division are exact, so it gives what strtod() would. */
    if (!haul_take_digits(&at, end, 15, &digits))
        return NULL;
    scaled = (double) digits / (double) haul_powers_of_ten[at - start] * 1e6;
    *micros = (int64_t) (scaled + whole_numbers) - (int64_t) whole_numbers;
    return at;
}

char *
haul_write_far_date(char *to, int64_t days)
{
    /* The calendar repeats, so only the year differs from that of a day between 1600 and 2400. */
    char near[HAUL_DATE_LENGTH];
    int64_t year = days / HAUL_DAYS_PER_400_YEARS * 400;

    haul_write_date(near, (int32_t) (days % HAUL_DAYS_PER_400_YEARS));
    year += (int64_t) haul_digits_value(haul_load_last_digits(near, 4));
    year = year > 0 ? year : 1 - year;
    haul_store64(to, HAUL_ZEROS);
    to = haul_put_unsigned(to + (year < 10) + (year < 100) + (year < 1000), (uint64_t) year);
    memcpy(to, near + 4, HAUL_DATE_LENGTH - 4);
    return to + HAUL_DATE_LENGTH - 4;
}

char *
haul_write_era(char *to, int64_t days)
{
    haul_store32(to, haul_load32(" BC"));
    return days < HAUL_FIRST_DAY ? to + 3 : to;
}

haul_inline bool
parse_date(const haul_codec *codec, haul_cell *cell, char *room)
{
    int32_t days;

    if (cell->length != HAUL_DATE_LENGTH || !haul_read_date(cell->data, &days))
        return false;
    cell->word = days;
    return true;
}

haul_inline bool
parse_date_group(const haul_codec *codec, haul_cell *cells, char *room)
{
    haul_words wrong = {0};
    haul_quads days;

    if (haul_group_surplus(cells, HAUL_DATE_LENGTH) != 0)
        return false;
    days = haul_read_four_dates(cells, &wrong);
    return haul_is_zero(wrong) && haul_group_set_words(cells, days);
}

static bool
parse_infinite_date(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    bool late = haul_cell_is(cell, "infinity");

    if (!codec->settings->usual_zone_names || !(late || haul_cell_is(cell, "-infinity")))
        return false;
    cell->word = late ? INT32_MAX : INT32_MIN;
    return true;
}

haul_inline bool
is_finite_date(int64_t days)
{
    return days >= HAUL_EARLIEST_DAY && days < END_OF_DATES;
}

haul_inline bool
receive_date(const haul_codec *codec, haul_cell *cell, char *room)
{
    int64_t days = haul_load_network(cell->data, 4);

    if (cell->length != 4 || !(is_finite_date(days) || days == INT32_MIN || days == INT32_MAX))
        return false;
    cell->word = days;
    return true;
}

haul_inline bool
narrow_date(const haul_codec *codec, haul_cell *cell, char *room)
{
    if (haul_likely(is_finite_date(cell->word)))
        return true;
    if (cell->word != INT64_MIN && cell->word != INT64_MAX)
        return false;
    cell->word = cell->word < 0 ? INT32_MIN : INT32_MAX;
    return true;
}

haul_inline bool
widen_date(const haul_codec *codec, haul_cell *cell, char *room)
{
    int32_t days = (int32_t) cell->word;

    cell->word = days;
    if (haul_unlikely(days == INT32_MIN || days == INT32_MAX))
        cell->word = days < 0 ? INT64_MIN : INT64_MAX;
    return true;
}

haul_inline bool
print_date(const haul_codec *codec, haul_cell *cell, char *room)
{
    int32_t days = (int32_t) cell->word;

    if (!codec->settings->iso_dates || days < HAUL_FIRST_DAY || days >= HAUL_END_DAY)
        return false;
    haul_write_date(room, days);
    return haul_cell_set(cell, room, room + HAUL_DATE_LENGTH);
}

haul_inline bool
print_date_group(const haul_codec *codec, haul_cell *cells, char *room)
{
    haul_quads days = haul_low_quads(haul_two_words(cells), haul_two_words(cells + 2));

    if (!haul_group_is_stored(cells) || !codec->settings->iso_dates ||
        !haul_is_zero((haul_words) ((days < HAUL_FIRST_DAY) | (days >= HAUL_END_DAY))))
        return false;
    haul_write_four_dates(room, HAUL_DATE_LENGTH, days);
    haul_group_set_texts(cells, room, (haul_quads){0, 1, 2, 3} * HAUL_DATE_LENGTH,
                         (haul_quads){0} + HAUL_DATE_LENGTH);
    return true;
}

static bool
print_far_date(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    int32_t days = (int32_t) cell->word;
    char *room;

    if (days == INT32_MIN || days == INT32_MAX)
        return haul_cell_keep_word(cell, arena, days < 0 ? "-infinity" : "infinity");
    room = haul_arena_reserve(arena, sizeof("YYYYYYY-MM-DD"));
    return room != NULL && codec->settings->iso_dates && is_finite_date(days) &&
           haul_cell_keep(cell, arena, room, haul_write_era(haul_write_far_date(room, days), days));
}

haul_inline bool
set_time(const haul_codec *codec, haul_cell *cell, int64_t micros)
{
    if ((uint64_t) micros > HAUL_MICROS_PER_DAY)
        return false;
    cell->word = haul_round_micros(micros, codec->typmod);
    return true;
}

haul_inline bool
parse_time(const haul_codec *codec, haul_cell *cell, char *room)
{
    const char *end = cell->data + cell->length;
    int32_t seconds;
    int64_t micros;

    return cell->length >= HAUL_CLOCK_LENGTH && haul_read_clock(cell->data, &seconds) &&
           haul_read_fraction(cell->data + HAUL_CLOCK_LENGTH, end, &micros) == end &&
           set_time(codec, cell, seconds * HAUL_MICROS + micros);
}

static bool
parse_unusual_time(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    char clock[] = "HH:MM:00";
    int32_t seconds;

    if (haul_cell_is(cell, "24:00:00"))
        return set_time(codec, cell, HAUL_MICROS_PER_DAY);
    memcpy(clock, cell->data, 5);
    return cell->length == 5 && haul_read_clock(clock, &seconds) &&
           set_time(codec, cell, seconds * HAUL_MICROS);
}

haul_inline bool
receive_time(const haul_codec *codec, haul_cell *cell, char *room)
{
    return cell->length == 8 && set_time(codec, cell, haul_load_network(cell->data, 8));
}

haul_inline bool
check_time(const haul_codec *codec, haul_cell *cell, char *room)
{
    return set_time(codec, cell, cell->word);
}

/* A time looks the same in every DateStyle. */
haul_inline bool
print_time(const haul_codec *codec, haul_cell *cell, char *room)
{
    uint64_t micros = (uint64_t) cell->word;

    if (micros > HAUL_MICROS_PER_DAY)
        return false;
    haul_write_clock(room, (uint32_t) (micros / HAUL_MICROS));
    return haul_cell_set(
        cell, room,
        haul_write_fraction(room + HAUL_CLOCK_LENGTH, (uint32_t) (micros % HAUL_MICROS)));
}

HAUL_PARSER(date_text_in, 0, parse_date, parse_infinite_date, parse_date_group)
HAUL_PARSER(date_binary_in, 0, receive_date, NULL)
HAUL_PARSER(date_word_in, 0, narrow_date, NULL)
HAUL_PRINTER(date_text_out, HAUL_DATE_LENGTH, print_date, print_far_date, print_date_group)
HAUL_PRINTER(date_word_out, 0, widen_date, NULL)
HAUL_PARSER(time_text_in, 0, parse_time, parse_unusual_time)
HAUL_PARSER(time_binary_in, 0, receive_time, NULL)
HAUL_PARSER(time_word_in, 0, check_time, NULL)
HAUL_PRINTER(time_text_out, TIME_ROOM, print_time, NULL)

const haul_type_info haul_date_info = {{date_text_in, date_binary_in, date_word_in},
                                       {date_text_out, haul_send_4, date_word_out},
                                       4,
                                       4};
const haul_type_info haul_time_info = {{time_text_in, time_binary_in, time_word_in},
                                       {time_text_out, haul_send_8, haul_keep_out},
                                       8,
                                       8};
