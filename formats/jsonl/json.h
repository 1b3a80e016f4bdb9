/*
 * json.h: scans the tokens of JSON (RFC 8259) within one line, and says what is wrong with bad
 * ones.
 *
 * The line must end in a line feed and be followed by HAUL_PADDING.  No token holds a line feed, so
 * nothing here needs to know where the line ends.  A scanning function returns the position after
 * its token, or NULL with *failure filled in; one that takes no `failure` cannot fail.  UTF-8 is
 * not checked here.
 */
#ifndef JSONL_JSON_H
#define JSONL_JSON_H

#include "support/digits.h"
#include "support/json_string.h"

/* How deeply arrays and objects may nest within one value. */
#define JSON_MAX_DEPTH 1000

/* Where a line goes wrong, and how. */
typedef struct json_failure
{
    const char *at;
    const char *problem; /* NULL when memory ran out */
} json_failure;

/*
 * The problem of a string that holds \u0000, which read.c recognises by its address in order to add
 * a hint.
 */
extern const char json_nul_problem[];

/* Fills in *failure and returns NULL. */
haul_inline const char *
json_fail(json_failure *failure, const char *at, const char *problem)
{
    *failure = (json_failure){at, problem};
    return NULL;
}

/* Skips white space, but not the line feed. */
haul_inline const char *
json_skip_space(const char *at)
{
    while (haul_unlikely((unsigned char) *at <= ' ') && (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

/* Skips to the first quote, backslash or control character. */
haul_inline const char *
json_skip_plain(const char *at)
{
    size_t count;

    while ((count = haul_first_match(haul_json_special_bytes(haul_read_vector(at)))) ==
           HAUL_VECTOR_BYTES)
        at += HAUL_VECTOR_BYTES;
    return at + count;
}

/* Skips any decimal digits. */
haul_inline const char *
json_skip_digits(const char *at)
{
    size_t count;

    while ((count = haul_first_match((haul_bytes) (haul_read_vector(at) - '0') > 9)) ==
           HAUL_VECTOR_BYTES)
        at += HAUL_VECTOR_BYTES;
    return at + count;
}

/* Skips a value that has no quotes or brackets: a number, true, false or null. */
haul_inline const char *
json_skip_bare(const char *start, json_failure *failure)
{
    const char *at = start + (*start == '-');

    if (!haul_is_digit(*at))
    {
        if (memcmp(start, "null", 4) == 0 || memcmp(start, "true", 4) == 0)
            return start + 4;
        if (memcmp(start, "false", 5) == 0)
            return start + 5;
        return json_fail(failure, start, "expected a value");
    }
    if (*at == '0' && haul_is_digit(at[1]))
        return json_fail(failure, at, "a number has a leading zero");
    at = json_skip_digits(at);
    if (*at == '.')
    {
        if (!haul_is_digit(*++at))
            return json_fail(failure, at, "expected a digit");
        at = json_skip_digits(at);
    }
    if ((*at | 0x20) == 'e')
    {
        at += at[1] == '+' || at[1] == '-' ? 2 : 1;
        if (!haul_is_digit(*at))
            return json_fail(failure, at, "expected a digit");
        at = json_skip_digits(at);
    }
    return at;
}

/* Skips a string, from its opening quote. */
const char *json_skip_string(const char *at, json_failure *failure);

/* Skips a value of any kind, and checks all that is nested in it. */
const char *json_skip_value(const char *at, json_failure *failure);

/*
 * Unescapes the string whose opening quote is at `at` into `to`, and returns the end of the output.
 * Returns NULL, with *failure filled in, for \u0000 or an unpaired surrogate.  The string must have
 * passed json_skip_string().  The output is never longer than the string, but up to 16 bytes past
 * its end are overwritten.
 */
char *json_unescape(const char *at, char *to, json_failure *failure);

/* The slow part of json_read_string(). */
const char *json_read_escaped(const char *at, haul_arena *arena, haul_cell *cell,
                              json_failure *failure);

/*
 * Makes a cell of the string that opens at `at`. The cell points into the line, unless the string
 * has escapes and is therefore copied to the arena.
 */
haul_inline const char *
json_read_string(const char *at, haul_arena *arena, haul_cell *cell, json_failure *failure)
{
    const char *stop = json_skip_plain(at + 1);

    if (*stop != '"')
        return json_read_escaped(at, arena, cell, failure);
    *cell = (haul_cell){.data = at + 1, .length = (uint32_t) (stop - at - 1)};
    return stop + 1;
}

#endif
