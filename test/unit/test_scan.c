/*
 * test_scan.c: every kernel that this processor can run, against rules applied a byte at a time.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/scan/kernel.h"

#define LONGEST 400
#define ROUNDS 1500

static uint64_t random_state = 1;

static size_t
random_below(size_t limit)
{
    random_state = random_state * UINT64_C(6364136223846793005) + 1442695040888963407U;
    return (size_t) (random_state >> 33) % limit;
}

/* The padding is as eventful as the input, so that a kernel which heeds it is caught. */
static size_t
random_text(char *text, const char *alphabet)
{
    size_t density = 1 + random_below(20);

    for (size_t i = 0; i < LONGEST + HAUL_PADDING; i++)
        text[i] =
            (char) (random_below(density) == 0 ? alphabet[random_below(strlen(alphabet))] : 'x');
    return random_below(LONGEST + 1);
}

static void
for_each_kernel(void (*check)(const haul_kernel *))
{
    for (const haul_kernel *const *kernel = haul_kernels; *kernel != NULL; kernel++)
        if ((*kernel)->supported())
            check(*kernel);
}

typedef struct findings
{
    uint32_t separators[LONGEST + HAUL_PADDING];
    uint32_t marks[LONGEST + HAUL_PADDING];
    haul_scan scan;
    size_t whole_lines;
} findings;

static void
start(findings *found)
{
    found->scan =
        (haul_scan){.separators = found->separators, .marks = found->marks, .stray = SIZE_MAX};
    found->whole_lines = 0;
}

static void
scan_one_byte(const haul_syntax *syntax, int byte, uint32_t at, findings *found)
{
    haul_scan *scan = &found->scan;
    bool has_quotes = syntax->quote != HAUL_NO_BYTE;
    bool hidden = scan->escaped || scan->in_quotes;
    bool is_lf = byte == '\n' && !hidden;
    bool is_cr = byte == '\r' && !hidden;

    if (byte == syntax->quote || byte == syntax->escape ||
        (scan->in_quotes && (byte == '\r' || byte == '\n')))
        found->marks[scan->mark_count++] = at;
    if (is_lf || (byte == syntax->delimiter && !hidden))
        found->separators[scan->separator_count++] = at;
    if (is_lf)
    {
        scan->lines++;
        found->whole_lines = at + 1;
    }
    if (scan->stray == SIZE_MAX && (syntax->crlf ? scan->after_cr != is_lf : is_cr))
        scan->stray = at;

    scan->after_cr = is_cr;
    scan->in_quotes ^= byte == syntax->quote && !scan->escaped;
    scan->escaped = byte == syntax->escape && !scan->escaped && (scan->in_quotes || !has_quotes);
}

static void
assert_same_scan(const haul_scan *got, const haul_scan *expected)
{
    assert_int_equal(got->separator_count, expected->separator_count);
    assert_int_equal(got->mark_count, expected->mark_count);
    assert_memory_equal(got->separators, expected->separators, 4 * got->separator_count);
    assert_memory_equal(got->marks, expected->marks, 4 * got->mark_count);
    assert_int_equal(got->lines, expected->lines);
    assert_int_equal(got->stray, expected->stray);
    assert_int_equal(got->in_quotes, expected->in_quotes);
    assert_int_equal(got->escaped, expected->escaped);
    assert_int_equal(got->after_cr, expected->after_cr);
}

static void
check_scan(const haul_kernel *kernel)
{
    static const haul_syntax syntaxes[] = {{',', HAUL_NO_BYTE, '\\', false},
                                           {',', '"', HAUL_NO_BYTE, false},
                                           {',', '"', '\\', false},
                                           {0xE9, HAUL_NO_BYTE, HAUL_NO_BYTE, false}};
    static const char *const alphabets[] = {",\n\"\\\xE9", ",\n\r\"\\", "\\\\\\\"\n", ",,,\n"};

    for (int round = 0; round < 4 * ROUNDS; round++)
    {
        char text[LONGEST + HAUL_PADDING];
        size_t length = random_text(text, alphabets[random_below(haul_lengthof(alphabets))]);
        size_t pause = random_below(length + 1);
        haul_syntax syntax = syntaxes[random_below(haul_lengthof(syntaxes))];
        findings expected;
        findings got;

        syntax.crlf = random_below(2) == 0;
        start(&expected);
        for (uint32_t at = 0; at < length; at++)
            scan_one_byte(&syntax, (unsigned char) text[at], at, &expected);

        start(&got);
        kernel->host.scan(&syntax, text, 0, pause, &got.scan);
        kernel->host.scan(&syntax, text, pause, length, &got.scan);
        assert_same_scan(&got.scan, &expected.scan);
        assert_int_equal(kernel->host.whole_lines(&syntax, text, length), expected.whole_lines);
    }
}

static void
a_scan_finds_the_same_wherever_it_is_paused(void **state)
{
    (void) state;
    for_each_kernel(check_scan);
}

static void
check_find(const haul_kernel *kernel)
{
    for (int round = 0; round < ROUNDS; round++)
    {
        char text[LONGEST + HAUL_PADDING];
        size_t length = random_text(text, "xxxxxxxxxxxxxxxxxxxx \x1F\x7F\x80\xFF;");
        size_t nul = random_below(LONGEST);
        size_t special = 0;
        size_t ascii = 0;

        text[nul] = '\0';
        while (special < length && (unsigned char) text[special] >= ' ' && text[special] != ';' &&
               text[special] != '\xFF')
            special++;
        while (ascii < length && text[ascii] != 0 && (unsigned char) text[ascii] < 0x80)
            ascii++;
        assert_int_equal(kernel->host.find(text, length, ';', '\xFF', ' '), special);
        assert_int_equal(kernel->ascii(text, length), ascii);
        assert_int_equal(kernel->without_nul(text, length), haul_min(nul, length));
    }
}

static void
searches_stop_at_the_first_match(void **state)
{
    (void) state;
    for_each_kernel(check_find);
}

/* The edges of the table of well-formed byte sequences in the Unicode standard. */
static const char *const good_characters[] = {"\x7F",
                                              "\xC2\x80",
                                              "\xDF\xBF",
                                              "\xE0\xA0\x80",
                                              "\xE1\x80\x80",
                                              "\xED\x9F\xBF",
                                              "\xEE\x80\x80",
                                              "\xEF\xBF\xBF",
                                              "\xF0\x90\x80\x80",
                                              "\xF3\xBF\xBF\xBF",
                                              "\xF4\x8F\xBF\xBF"};
static const char *const bad_characters[] = {"\x80",
                                             "\xBF",
                                             "\xC0\x80",
                                             "\xC1\xBF",
                                             "\xC2x",
                                             "\xC2\xC2\x80",
                                             "\xE0\x9F\xBF",
                                             "\xED\xA0\x80",
                                             "\xE1\x80x",
                                             "\xF0\x8F\xBF\xBF",
                                             "\xF1\x80\x80x",
                                             "\xF4\x90\x80\x80",
                                             "\xF5\x80\x80\x80",
                                             "\xFF"};

/* Fills exactly `length` bytes with good characters. */
static void
good_text(char *text, size_t length)
{
    for (size_t at = 0; at < length;)
    {
        const char *character = good_characters[random_below(haul_lengthof(good_characters))];

        if (strlen(character) > length - at || random_below(3) == 0)
            character = "a";
        for (; *character != '\0'; character++)
            text[at++] = *character;
    }
}

static void
check_utf8(const haul_kernel *kernel)
{
    char text[LONGEST + HAUL_PADDING];

    for (size_t at = 0; at < 200; at++)
    {
        for (size_t i = 0; i < haul_lengthof(bad_characters); i++)
        {
            size_t end = at + strlen(bad_characters[i]);

            good_text(text, at);
            memcpy(text + at, bad_characters[i], end - at);
            good_text(text + end, sizeof(text) - end);
            assert_int_equal(kernel->host.valid_utf8(text, LONGEST), at);
            assert_int_equal(kernel->host.valid_utf8(text, at), at);
        }

        /* A character is cut short by the end of the input, even if the padding completes it. */
        memcpy(text + at, "\xF0\x90\x80\x80", 5);
        for (size_t kept = 1; kept <= 5; kept++)
            assert_int_equal(kernel->host.valid_utf8(text, at + kept), kept < 4 ? at : at + 4);
    }
}

static void
utf8_is_valid_up_to_the_first_bad_character_at_any_offset(void **state)
{
    (void) state;
    for_each_kernel(check_utf8);
}

static void
the_vector_kernel_is_chosen_where_there_is_always_one(void **state)
{
    (void) state;
    assert_non_null(haul_kernel_find("scalar"));
    assert_null(haul_kernel_find("mmx"));
#ifdef __aarch64__
    assert_string_equal(haul_kernel_find("auto")->name, "neon");
#else
    assert_null(haul_kernel_find("neon"));
#endif
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scan_finds_the_same_wherever_it_is_paused),
        cmocka_unit_test(searches_stop_at_the_first_match),
        cmocka_unit_test(utf8_is_valid_up_to_the_first_bad_character_at_any_offset),
        cmocka_unit_test(the_vector_kernel_is_chosen_where_there_is_always_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
