/*
 * json.h: the tokens of JSON (RFC 8259), within one line.
 *
 * The line must end in a line feed and be followed by HAUL_PADDING.  No token holds a line feed, so
 * nothing here needs to know where the line ends.  A scanning function returns the position after
 * its token, or NULL with the fault filled in.  UTF-8 is not checked here.
 */
#ifndef JSONL_JSON_H
#define JSONL_JSON_H

#include "pg_haul/format.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#pragma GCC visibility push(hidden)

#define json_inline static inline __attribute__((always_inline))

/* How deeply arrays and objects may nest within one value. */
#define JSON_MAX_DEPTH 1000

typedef struct json_fault
{
    const char *at;
    const char *problem; /* NULL when memory ran out */
} json_fault;

/* The problem of a string that holds \u0000. */
extern const char json_nul_problem[];

json_inline const char *
json_fail(json_fault *fault, const char *at, const char *problem)
{
    *fault = (json_fault){at, problem};
    return NULL;
}

/* ---- Sixteen bytes at a time ---- */

#define JSON_VECTOR 16

typedef unsigned char json_bytes __attribute__((vector_size(JSON_VECTOR)));
typedef signed char json_matches __attribute__((vector_size(JSON_VECTOR)));

json_inline json_bytes
json_load(const char *from)
{
    json_bytes bytes;

    memcpy(&bytes, from, sizeof(bytes));
    return bytes;
}

/* The index of the first match, or JSON_VECTOR. */
json_inline size_t
json_first(json_matches matches)
{
#ifdef __SSE2__
    return (size_t) __builtin_ctz((unsigned) _mm_movemask_epi8((__m128i) matches) | 1U << 16);
#else
    uint64_t halves[2];

    memcpy(halves, &matches, sizeof(halves));
    if (halves[0] != 0)
        return (size_t) __builtin_ctzll(halves[0]) / 8;
    return halves[1] != 0 ? 8 + (size_t) __builtin_ctzll(halves[1]) / 8 : JSON_VECTOR;
#endif
}

/* How many of the bytes stand for themselves in a string. */
json_inline size_t
json_plain_bytes(json_bytes bytes)
{
    return json_first((bytes == '"') | (bytes == '\\') | (bytes < ' '));
}

/* ---- Tokens ---- */

json_inline const char *
json_skip_space(const char *at)
{
    while (__builtin_expect((unsigned char) *at <= ' ', 0) &&
           (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

/* The first quote, backslash or control character. */
json_inline const char *
json_skip_plain(const char *at)
{
    size_t count;

    while ((count = json_plain_bytes(json_load(at))) == JSON_VECTOR)
        at += JSON_VECTOR;
    return at + count;
}

json_inline const char *
json_skip_digits(const char *at)
{
    size_t count;

    while ((count = json_first((json_bytes) (json_load(at) - '0') > 9)) == JSON_VECTOR)
        at += JSON_VECTOR;
    return at + count;
}

json_inline bool
json_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* A number, true, false or null. */
json_inline const char *
json_skip_bare(const char *start, json_fault *fault)
{
    const char *at = start + (*start == '-');

    if (!json_is_digit(*at))
    {
        if (memcmp(start, "null", 4) == 0 || memcmp(start, "true", 4) == 0)
            return start + 4;
        if (memcmp(start, "false", 5) == 0)
            return start + 5;
        return json_fail(fault, start, "expected a value");
    }
    if (*at == '0' && json_is_digit(at[1]))
        return json_fail(fault, at, "a number has a leading zero");
    at = json_skip_digits(at);
    if (*at == '.')
    {
        if (!json_is_digit(*++at))
            return json_fail(fault, at, "expected a digit");
        at = json_skip_digits(at);
    }
    if ((*at | 0x20) == 'e')
    {
        at += at[1] == '+' || at[1] == '-' ? 2 : 1;
        if (!json_is_digit(*at))
            return json_fail(fault, at, "expected a digit");
        at = json_skip_digits(at);
    }
    return at;
}

/* at is the opening quote. */
const char *json_skip_string(const char *at, json_fault *fault);
const char *json_skip_value(const char *at, json_fault *fault);

/*
 * Writes what the string that opens at `at` stands for, and returns the end of that.  The string
 * has been scanned.  It never grows, but up to JSON_VECTOR bytes beyond the end are overwritten.
 */
char *json_unescape(const char *at, char *to, json_fault *fault);

const char *json_read_escaped(const char *at, haul_arena *arena, haul_cell *cell,
                              json_fault *fault);

/* Makes a cell of the string that opens at `at`; in the arena, if it has escapes. */
json_inline const char *
json_read_string(const char *at, haul_arena *arena, haul_cell *cell, json_fault *fault)
{
    const char *stop = json_skip_plain(at + 1);

    if (*stop != '"')
        return json_read_escaped(at, arena, cell, fault);
    *cell = (haul_cell){.data = at + 1, .length = (uint32_t) (stop - at - 1)};
    return stop + 1;
}

/* ---- Writing ---- */

/* The most that one byte grows to in a string: \u001f. */
#define JSON_LONGEST_ESCAPE 6

json_inline bool
json_needs_escape(char byte)
{
    return (unsigned char) byte < ' ' || byte == '"' || byte == '\\';
}

/* Writes the escape for a quote, backslash or control character, and returns its end. */
char *json_escape_byte(char byte, char *to);

/* Writes a whole string, quotes included, a byte at a time, and returns its end. */
char *json_quote(const char *text, size_t length, char *to);

#pragma GCC visibility pop

#endif
