/*
 * test_value.c: the converters, against what C and the calendar specify.  test/values compares them
 * with the server; these tests need none, and so also run on other architectures.
 */
#include "core/value/value.h"
#include "core/value/zone.h"

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

#define COPIES 5 /* a group of four, and one cell more */
#define ROUNDS 20000
#define UNIX_TIME_OF_2000 946684800
#define NUMERIC(precision, scale) (((precision) << 16 | (scale)) + 4)

static haul_value_settings settings;
static haul_arena arena;
static int library_prints;

static uint64_t
random_bits(void)
{
    static uint64_t state = 1;

    state = state * UINT64_C(6364136223846793005) + 1;
    return state ^ state >> 29;
}

static int
print_float8(double value, char *text)
{
    library_prints++;
    return sprintf(text, "%.17g", value);
}

static int
print_float4(float value, char *text)
{
    return print_float8(value, text);
}

static int
set_up(void **state)
{
    static const haul_zone utc = {0};

    settings = (haul_value_settings){.kernel = haul_kernel_find("auto"),
                                     .server_major = 18,
                                     .zone = &utc,
                                     .iso_dates = true,
                                     .array_nulls = true,
                                     .print_float4 = print_float4,
                                     .print_float8 = print_float8};
    haul_arena_init(&arena);
    return 0;
}

static int
tear_down(void **state)
{
    haul_arena_free(&arena);
    return 0;
}

/* Converts copies of a cell, which must all fare alike, and returns the first. */
static haul_cell
converted(haul_type type, int32_t typmod, haul_form form, haul_cell cell)
{
    haul_codec codec = {type, typmod, &settings};
    haul_cell cells[COPIES];
    size_t left;

    for (size_t i = 0; i < COPIES; i++)
        cells[i] = cell;
    left = (cell.state == HAUL_CELL_STORED ? haul_value_print
                                           : haul_value_parse)(&codec, form, cells, COPIES, &arena);
    assert_int_equal(left, cells[0].state == cell.state ? COPIES : 0);
    return cells[random_bits() >> 63 ? 0 : COPIES - 1];
}

static haul_cell
parsed(haul_type type, int32_t typmod, const char *text)
{
    static char padded[256 + HAUL_PADDING];

    haul_arena_reset(&arena);
    memset(padded, '9', sizeof(padded));
    return converted(
        type, typmod, HAUL_FORM_TEXT,
        (haul_cell){.data = memcpy(padded, text, strlen(text)), .length = (uint32_t) strlen(text)});
}

static const char *
printed(haul_type type, haul_cell stored)
{
    static char text[256];
    haul_cell cell = converted(type, -1, HAUL_FORM_TEXT, stored);

    assert_int_equal(stored.state, HAUL_CELL_STORED);
    assert_int_equal(cell.state, HAUL_CELL_VALUE);
    (void) snprintf(text, sizeof(text), "%.*s", (int) cell.length, cell.data);
    return text;
}

static void
integers_agree_with_printf(void **state)
{
    char text[32];

    for (int i = 0; i < ROUNDS; i++)
    {
        int64_t value = (int64_t) random_bits() >> i % 64;

        (void) sprintf(text, "%" PRId64, value);
        assert_int_equal(parsed(HAUL_TYPE_INT8, -1, text).word, value);
        assert_string_equal(printed(HAUL_TYPE_INT8, parsed(HAUL_TYPE_INT8, -1, text)), text);
        if (value == (int16_t) value)
            assert_string_equal(printed(HAUL_TYPE_INT2, parsed(HAUL_TYPE_INT2, -1, text)), text);
        else
            assert_int_equal(parsed(HAUL_TYPE_INT2, -1, text).state, HAUL_CELL_VALUE);
    }
}

static void
floats_are_read_as_strtod_reads_them(void **state)
{
    char text[64];

    for (int i = 0; i < ROUNDS; i++)
    {
        float single;
        double value;

        (void) sprintf(text, "%.*f", i % 22, ldexp((double) (int64_t) random_bits(), i % 47 - 80));
        single = strtof(text, NULL);
        value = strtod(text, NULL);
        assert_int_equal((uint32_t) parsed(HAUL_TYPE_FLOAT4, -1, text).word, haul_read32(&single));
        assert_int_equal(parsed(HAUL_TYPE_FLOAT8, -1, text).word, haul_read64(&value));
    }
}

static void
floats_are_printed_with_the_fewest_digits_that_read_back(void **state)
{
    char text[64];
    int checked = 0;

    for (int i = 0; i < ROUNDS / 4; i++)
    {
        bool narrow = i % 2;
        haul_type type = narrow ? HAUL_TYPE_FLOAT4 : HAUL_TYPE_FLOAT8;
        double value = ldexp((double) (int64_t) random_bits(), i % (narrow ? 29 : 59) - 73);
        const char *ours;
        int places = 0;

        value = narrow ? (float) value : value;
        do
            (void) sprintf(text, "%.*f", places++, value);
        while ((narrow ? strtof(text, NULL) : strtod(text, NULL)) != value);
        library_prints = 0;
        ours = printed(type, parsed(type, -1, text));
        if (library_prints == 0)
            assert_string_equal(ours, text);
        checked += library_prints == 0;
    }
    assert_true(checked > ROUNDS / 5);
}

static void
dates_and_timestamps_agree_with_gmtime(void **state)
{
    char text[80];

    for (int64_t day = HAUL_FIRST_DAY; day < HAUL_END_DAY;
         day += day < -40000 || day > 1000 ? 293 : 1)
    {
        int64_t seconds =
            day * HAUL_SECONDS_PER_DAY + (int64_t) (random_bits() % HAUL_SECONDS_PER_DAY);
        time_t unix_time = seconds + UNIX_TIME_OF_2000;
        struct tm parts;

        gmtime_r(&unix_time, &parts);
        (void) sprintf(text, "%04d-%02d-%02d %02d:%02d:%02d.25+00", parts.tm_year + 1900,
                       parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
        assert_int_equal(parsed(HAUL_TYPE_TIMESTAMPTZ, -1, text).word,
                         seconds * HAUL_MICROS + 250000);
        assert_string_equal(printed(HAUL_TYPE_TIMESTAMPTZ, parsed(HAUL_TYPE_TIMESTAMPTZ, -1, text)),
                            text);
        text[HAUL_DATE_LENGTH] = '\0';
        assert_int_equal((int32_t) parsed(HAUL_TYPE_DATE, -1, text).word, day);
        assert_string_equal(printed(HAUL_TYPE_DATE, parsed(HAUL_TYPE_DATE, -1, text)), text);
    }
}

static void
spellings_come_back_in_their_canonical_form(void **state)
{
    static const struct
    {
        haul_type type;
        int32_t typmod;
        const char *given;
        const char *canonical;
    } cases[] = {
        {HAUL_TYPE_NUMERIC, NUMERIC(15, 2), "-10000.5", "-10000.50"},
        {HAUL_TYPE_NUMERIC, NUMERIC(15, 2), "9999.995", "10000.00"},
        {HAUL_TYPE_NUMERIC, -1, "7000000000.000003", "7000000000.000003"},
        {HAUL_TYPE_NUMERIC, -1, "-0.00", "0.00"},
        {HAUL_TYPE_INT4, -1, "-0x7f_ff", "-32767"},
        {HAUL_TYPE_BPCHAR, 4 + 20, "abc", "abc                 "},
        {HAUL_TYPE_BPCHAR, 4 + 3, "\xC3\xA9", "\xC3\xA9  "},
        {HAUL_TYPE_UUID, -1, "A0EEBC999C0B4EF8BB6D6BB9BD380A11",
         "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
        {HAUL_TYPE_INET, -1, "2001:0DB8:0:0:1:0:0:1/64", "2001:db8::1:0:0:1/64"},
        {HAUL_TYPE_JSONB, -1, "{\"bb\":1e2,\"c\":0,\"c\":[\"\\u000a\"]}",
         "{\"c\": [\"\\n\"], \"bb\": 100}"},
    };

    for (size_t i = 0; i < haul_lengthof(cases); i++)
        assert_string_equal(
            printed(cases[i].type, parsed(cases[i].type, cases[i].typmod, cases[i].given)),
            cases[i].canonical);
}

static void
words_are_checked_and_scaled(void **state)
{
    static const struct
    {
        haul_type type;
        int32_t typmod;
        haul_cell word;
        const char *text; /* NULL if the word is out of range */
    } cases[] = {
        {HAUL_TYPE_BOOL, -1, {.word = 2}, NULL},
        {HAUL_TYPE_INT2, -1, {.word = -32768}, "-32768"},
        {HAUL_TYPE_INT2, -1, {.word = 32768}, NULL},
        {HAUL_TYPE_FLOAT4, -1, {.real = 0.1}, "0.1"},
        {HAUL_TYPE_FLOAT4, -1, {.real = 1e39}, NULL},
        {HAUL_TYPE_FLOAT4, -1, {.real = 1e-46}, NULL},
        {HAUL_TYPE_NUMERIC, -1, {.word = INT64_MIN, .length = 5}, "-92233720368547.75808"},
        {HAUL_TYPE_NUMERIC, -1, {.word = 10, .length = 8}, "0.00000010"},
        {HAUL_TYPE_NUMERIC, NUMERIC(4, 2), {.word = 12345, .length = 3}, "12.35"},
        {HAUL_TYPE_NUMERIC, NUMERIC(4, 2), {.word = 100}, NULL},
        {HAUL_TYPE_DATE, -1, {.word = INT64_MAX}, "infinity"},
        {HAUL_TYPE_DATE, -1, {.word = INT32_MAX}, NULL},
        {HAUL_TYPE_TIME, -1, {.word = HAUL_MICROS_PER_DAY + 1}, NULL},
        {HAUL_TYPE_TIMESTAMP, 0, {.word = -500000}, "1999-12-31 23:59:59"},
        {HAUL_TYPE_TIMESTAMP, -1, {.word = INT64_MAX - 1}, NULL},
    };

    for (size_t i = 0; i < haul_lengthof(cases); i++)
    {
        haul_cell cell = converted(cases[i].type, cases[i].typmod, HAUL_FORM_WORD, cases[i].word);

        if (cases[i].text == NULL)
            assert_memory_equal(&cell, &cases[i].word, sizeof(cell));
        else
            assert_string_equal(printed(cases[i].type, cell), cases[i].text);
    }
}

static void
cells_that_depend_on_an_unknown_setting_are_left_alone(void **state)
{
    static const haul_type printed_in_styles[] = {
        HAUL_TYPE_FLOAT4,    HAUL_TYPE_FLOAT8,      HAUL_TYPE_DATE,
        HAUL_TYPE_TIMESTAMP, HAUL_TYPE_TIMESTAMPTZ, HAUL_TYPE_INTERVAL,
        HAUL_TYPE_BYTEA,     HAUL_TYPE_ENUM,        HAUL_TYPE_ARRAY};
    static const char zeros[16 + HAUL_PADDING];

    settings = (haul_value_settings){.kernel = settings.kernel};
    assert_int_equal(parsed(HAUL_TYPE_TIMESTAMPTZ, -1, "2000-01-01 01:00:00+01").word, 0);
    assert_int_equal(parsed(HAUL_TYPE_TIMESTAMPTZ, -1, "2000-01-01 00:00:00").state,
                     HAUL_CELL_VALUE);
    assert_int_equal(parsed(HAUL_TYPE_TIMESTAMP, -1, "2000-01-01T00:00:00").state, HAUL_CELL_VALUE);
    assert_int_equal(parsed(HAUL_TYPE_INTERVAL, -1, "-1 day 01:00:00").state, HAUL_CELL_VALUE);
    assert_int_equal(parsed(HAUL_TYPE_INT4, -1, "1_000").state, HAUL_CELL_VALUE);
    assert_int_equal(parsed(HAUL_TYPE_ENUM, -1, "label").state, HAUL_CELL_VALUE);
    assert_int_equal(parsed(HAUL_TYPE_ARRAY, -1, "{}").state, HAUL_CELL_VALUE);
    for (size_t i = 0; i < haul_lengthof(printed_in_styles); i++)
    {
        haul_cell cell = {.data = zeros, .length = 16, .state = HAUL_CELL_STORED};

        assert_int_equal(converted(printed_in_styles[i], -1, HAUL_FORM_TEXT, cell).state,
                         HAUL_CELL_STORED);
    }
}

static char *
refuse(haul_arena *self, size_t size)
{
    return NULL;
}

static void
cells_are_left_alone_when_memory_runs_out(void **state)
{
    static const char one[1 + HAUL_PADDING] = "1";
    haul_cell cell = {.data = one, .length = 1};

    arena.grow = refuse;
    assert_int_equal(converted(HAUL_TYPE_NUMERIC, -1, HAUL_FORM_TEXT, cell).state, HAUL_CELL_VALUE);
    assert_int_equal(converted(HAUL_TYPE_JSONB, -1, HAUL_FORM_TEXT, cell).state, HAUL_CELL_VALUE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(integers_agree_with_printf),
        TEST(floats_are_read_as_strtod_reads_them),
        TEST(floats_are_printed_with_the_fewest_digits_that_read_back),
        TEST(dates_and_timestamps_agree_with_gmtime),
        TEST(spellings_come_back_in_their_canonical_form),
        TEST(words_are_checked_and_scaled),
        TEST(cells_that_depend_on_an_unknown_setting_are_left_alone),
        TEST(cells_are_left_alone_when_memory_runs_out),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
