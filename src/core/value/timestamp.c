/*
 * timestamp.c: timestamp, with and without time zone.
 *
 * The words in a timestamp (T, Z, UTC, infinity) mean what timezone_abbreviations makes them mean,
 * so they are read only if the settings vouch for them.
 */
#include "core/value/convert.h"
#include "core/value/zone.h"

#define CLOCK_START (HAUL_DATE_LENGTH + 1)
#define CLOCK_END (CLOCK_START + HAUL_CLOCK_LENGTH)
#define TEXT_ROOM 36 /* with ".ffffff+HH:MM:SS" */
#define MAX_OFFSET_HOURS 15

/* 294277-01-01, the first moment that the server cannot hold. */
#define END_OF_TIMESTAMPS INT64_C(9223371331200000000)

/* Gives 100 or more unless there are two digits. */
haul_inline uint32_t
two_digits(const char *text)
{
    uint32_t tens = (uint8_t) (text[0] - '0');
    uint32_t ones = (uint8_t) (text[1] - '0');

    return tens * 10 + ones + (ones > 9 ? 100 : 0);
}

static bool
read_unusual_offset(const haul_value_settings *settings, const char *at, size_t length,
                    int32_t *offset)
{
    uint32_t minutes = two_digits(at + (length == 5 ? 3 : 4));
    uint32_t seconds = length == 5 ? 0 : two_digits(at + 7);

    *offset = 0;
    if (length == 4)
        return settings->usual_zone_names && memcmp(at, " UTC", 4) == 0;
    if (!(length == 5 || (length == 9 && at[3] == ':' && at[6] == ':')) ||
        (*at != '+' && *at != '-') || two_digits(at + 1) > MAX_OFFSET_HOURS || minutes > 59 ||
        seconds > 59)
        return false;
    *offset =
        (int32_t) (two_digits(at + 1) * 3600 + minutes * 60 + seconds) * (*at == '-' ? -1 : 1);
    return true;
}

/* Z, +HH or +HH:MM; more slowly +HHMM, +HH:MM:SS or UTC. */
haul_inline bool
read_offset(const haul_value_settings *settings, const char *at, size_t length, int32_t *offset)
{
    uint32_t has_minutes = 0 - (uint32_t) (length == 6);
    uint32_t hours = two_digits(at + 1);
    uint32_t minutes = (two_digits(at + 4) + (at[3] == ':' ? 0 : 100)) & has_minutes;

    /* The comma lies between the two signs. */
    int32_t sign = ',' - (uint8_t) *at;

    if (length == 1)
    {
        *offset = 0;
        return *at == 'Z' && settings->usual_zone_names;
    }
    if (haul_unlikely(length - (3 & has_minutes) != 3))
        return read_unusual_offset(settings, at, length, offset);
    *offset = sign * (int32_t) (hours * 3600 + minutes * 60);
    return sign * sign == 1 && hours <= MAX_OFFSET_HOURS && minutes <= 59;
}

/* at is what follows the clock.  A timestamp without time zone checks its offset and drops it. */
haul_inline bool
finish(const haul_codec *codec, haul_cell *cell, const char *at, int64_t local, int64_t micros)
{
    const haul_value_settings *settings = codec->settings;
    size_t rest = (size_t) (cell->data + cell->length - at);
    bool zoned = codec->type == HAUL_TYPE_TIMESTAMPTZ;
    int32_t offset = 0;

    if (rest > 0)
    {
        if (!read_offset(settings, at, rest, &offset))
            return false;
    }
    else if (zoned &&
             (settings->zone == NULL || !haul_zone_offset_of_local(settings->zone, local, &offset)))
        return false;
    cell->word =
        haul_round_micros((local - (zoned ? offset : 0)) * HAUL_MICROS + micros, codec->typmod);
    return true;
}

haul_inline bool
separates(const haul_codec *codec, char byte)
{
    return byte == ' ' || (byte == 'T' && codec->settings->usual_zone_names);
}

haul_inline bool
parse_iso(const haul_codec *codec, haul_cell *cell, char *room)
{
    const char *text = cell->data;
    int32_t days;
    int32_t seconds;
    int64_t micros;

    if (cell->length < CLOCK_END || !haul_read_date(text, &days) ||
        !separates(codec, text[HAUL_DATE_LENGTH]) || !haul_read_clock(text + CLOCK_START, &seconds))
        return false;
    text = haul_read_fraction(text + CLOCK_END, text + cell->length, &micros);
    return text != NULL &&
           finish(codec, cell, text, (int64_t) days * HAUL_SECONDS_PER_DAY + seconds, micros);
}

/* An infinity, a date alone, or a clock without seconds. */
static bool
parse_short(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    char clock[] = "00:00:00";
    bool late = haul_cell_is(cell, "infinity");
    int32_t days;
    int32_t seconds;

    if (codec->settings->usual_zone_names && (late || haul_cell_is(cell, "-infinity")))
    {
        cell->word = late ? INT64_MAX : INT64_MIN;
        return true;
    }
    if (cell->length == CLOCK_START + 5 && separates(codec, cell->data[HAUL_DATE_LENGTH]))
        memcpy(clock, cell->data + CLOCK_START, 5);
    else if (cell->length != HAUL_DATE_LENGTH)
        return false;
    return haul_read_date(cell->data, &days) && haul_read_clock(clock, &seconds) &&
           finish(codec, cell, cell->data + cell->length,
                  (int64_t) days * HAUL_SECONDS_PER_DAY + seconds, 0);
}

haul_inline bool
is_finite(int64_t micros)
{
    return micros >= HAUL_EARLIEST_DAY * HAUL_MICROS_PER_DAY && micros < END_OF_TIMESTAMPS;
}

haul_inline bool
set_checked(const haul_codec *codec, haul_cell *cell, int64_t micros)
{
    if (haul_likely(is_finite(micros)))
    {
        micros = haul_round_micros(micros, codec->typmod);
        if (!is_finite(micros))
            return false;
    }
    else if (micros != INT64_MIN && micros != INT64_MAX)
        return false;
    cell->word = micros;
    return true;
}

haul_inline bool
receive(const haul_codec *codec, haul_cell *cell, char *room)
{
    return cell->length == 8 && set_checked(codec, cell, haul_load_network(cell->data, 8));
}

haul_inline bool
check_word(const haul_codec *codec, haul_cell *cell, char *room)
{
    return set_checked(codec, cell, cell->word);
}

/* Minutes and seconds appear only if needed. */
haul_inline char *
write_offset(char *to, int32_t offset)
{
    uint32_t seconds = (uint32_t) (offset < 0 ? -offset : offset);

    *to = offset < 0 ? '-' : '+';
    if (haul_likely(seconds % 3600 == 0))
    {
        haul_put_pair(to + 1, seconds / 3600);
        return to + 3;
    }
    haul_write_clock(to + 1, seconds);
    return to + (seconds % 60 == 0 ? 6 : 9);
}

haul_inline bool
print_iso(const haul_codec *codec, haul_cell *cell, char *room)
{
    const int64_t first = (int64_t) HAUL_FIRST_DAY * HAUL_SECONDS_PER_DAY;
    const uint64_t span = (uint64_t) (HAUL_END_DAY - HAUL_FIRST_DAY) * HAUL_SECONDS_PER_DAY;
    const haul_value_settings *settings = codec->settings;
    bool zoned = codec->type == HAUL_TYPE_TIMESTAMPTZ;

    /* Counting from the year 1 makes the divisions unsigned. */
    uint64_t micros = (uint64_t) cell->word - (uint64_t) (first * HAUL_MICROS);
    uint64_t seconds = micros / HAUL_MICROS;
    int32_t offset = 0;
    char *end;

    if (!settings->iso_dates || seconds >= span)
        return false;
    if (zoned && (settings->zone == NULL ||
                  !haul_zone_offset_at(settings->zone, (int64_t) seconds + first, &offset)))
        return false;
    seconds += (uint64_t) (int64_t) offset;
    if (seconds >= span || (uint32_t) (offset + HAUL_SECONDS_PER_DAY) > 2 * HAUL_SECONDS_PER_DAY)
        return false;
    haul_write_date(room, (int32_t) (seconds / HAUL_SECONDS_PER_DAY) + HAUL_FIRST_DAY);
    room[HAUL_DATE_LENGTH] = ' ';
    haul_write_clock(room + CLOCK_START, (uint32_t) (seconds % HAUL_SECONDS_PER_DAY));
    end = haul_write_fraction(room + CLOCK_END, (uint32_t) (micros % HAUL_MICROS));
    return haul_cell_set(cell, room, zoned ? write_offset(end, offset) : end);
}

static bool
print_infinite(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    return (cell->word == INT64_MIN || cell->word == INT64_MAX) &&
           haul_cell_keep_word(cell, arena, cell->word < 0 ? "-infinity" : "infinity");
}

HAUL_PARSER(text_in, 0, parse_iso, parse_short)
HAUL_PARSER(binary_in, 0, receive, NULL)
HAUL_PARSER(word_in, 0, check_word, NULL)
HAUL_PRINTER(text_out, TEXT_ROOM, print_iso, print_infinite)

const haul_type_info haul_timestamp_info = {
    {text_in, binary_in, word_in}, {text_out, haul_send_8, haul_keep_out}, 8, 8};
