/*
 * date.c: date, which is stored as days from 2000-01-01, with INT32_MIN and INT32_MAX as
 * infinities.
 *
 * Mirrors date_in(), date_recv() and date_out() with EncodeDateOnly().  YYYY-MM-DD and the
 * spellings of spelling.h are parsed, and only the ISO style is printed.
 */
#include "core/value/simd/calendar_group.h"
#include "core/value/spelling.h"

/* The quick part: YYYY-MM-DD. */
haul_inline bool
parse_date(const haul_codec *codec, haul_cell *cell, char *room)
{
    int32_t days;

    if (cell->length != HAUL_DATE_LENGTH || !haul_read_date(cell->data, &days))
        return false;
    cell->word = days;
    return true;
}

/* The group part: four of YYYY-MM-DD. */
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

/* The careful part: the other spellings, whose time of day is dropped, and the infinities. */
static bool
parse_spelled_date(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    haul_spelled date;
    bool late;

    if (haul_read_spelled_date(codec->settings, cell, &date))
    {
        cell->word = date.days;
        return true;
    }
    late = haul_cell_is(cell, "infinity");
    if (!codec->settings->usual_zone_names || !(late || haul_cell_is(cell, "-infinity")))
        return false;
    cell->word = late ? INT32_MAX : INT32_MIN;
    return true;
}

/* Whether the server can hold this day: IS_VALID_DATE(). */
haul_inline bool
is_finite_date(int64_t days)
{
    return days >= HAUL_EARLIEST_DAY && days < HAUL_END_OF_DATES;
}

/* Stores the binary form, if it is a day that the server can hold or an infinity. */
haul_inline bool
receive_date(const haul_codec *codec, haul_cell *cell, char *room)
{
    int64_t days = haul_read_big_endian(cell->data, 4);

    if (cell->length != 4 || !(is_finite_date(days) || days == INT32_MIN || days == INT32_MAX))
        return false;
    cell->word = days;
    return true;
}

/* Stores a HAUL_FORM_WORD cell, whose infinities have 64 bits. */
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

/* Makes a HAUL_FORM_WORD cell of a stored one, with infinities of 64 bits. */
haul_inline bool
widen_date(const haul_codec *codec, haul_cell *cell, char *room)
{
    int32_t days = (int32_t) cell->word;

    cell->word = days;
    if (haul_unlikely(days == INT32_MIN || days == INT32_MAX))
        cell->word = days < 0 ? INT64_MIN : INT64_MAX;
    return true;
}

/* The quick part of printing: the years 1 to 9999. */
haul_inline bool
print_date(const haul_codec *codec, haul_cell *cell, char *room)
{
    int32_t days = (int32_t) cell->word;

    if (!codec->settings->iso_dates || days < HAUL_FIRST_DAY || days >= HAUL_END_DAY)
        return false;
    haul_write_date(room, days);
    return haul_cell_set(cell, room, room + HAUL_DATE_LENGTH);
}

/* The group part of printing: four days in the years 1 to 9999. */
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

/* The careful part of printing: an infinity, or any other year. */
static bool
print_far_date(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    int32_t days = (int32_t) cell->word;
    char *room;

    if (days == INT32_MIN || days == INT32_MAX)
        return haul_cell_keep_string(cell, arena, days < 0 ? "-infinity" : "infinity");
    room = haul_arena_reserve(arena, sizeof("YYYYYYY-MM-DD"));
    return room != NULL && codec->settings->iso_dates && is_finite_date(days) &&
           haul_cell_keep(cell, arena, room, haul_write_era(haul_write_far_date(room, days), days));
}

HAUL_PARSER(date_text_in, 0, parse_date, parse_spelled_date, parse_date_group)
HAUL_PARSER(date_binary_in, 0, receive_date, NULL)
HAUL_PARSER(date_word_in, 0, narrow_date, NULL)
HAUL_PRINTER(date_text_out, HAUL_DATE_LENGTH, print_date, print_far_date, print_date_group)
HAUL_PRINTER(date_word_out, 0, widen_date, NULL)

const haul_converters haul_date_converters = {{date_text_in, date_binary_in, date_word_in},
                                              {date_text_out, haul_send_4, date_word_out}};
