/*
 * json_string.h: the strings of JSON (RFC 8259): which bytes end them, and their escapes both ways.
 *
 * Two parsers are built on these: core/value/json.c, which only accepts or declines a document, and
 * formats/jsonl/json.c, which has a message for each mistake.  The reading functions are not told
 * where a text ends, so the text must be followed by HAUL_PADDING and the caller checks the bounds.
 */
#ifndef HAUL_JSON_STRING_H
#define HAUL_JSON_STRING_H

#include "support/search.h"
#include "support/utf8.h"

/* The length of \uXXXX, which is also the most that one byte grows to in a string. */
#define HAUL_JSON_LONGEST_ESCAPE 6

/* Whether a byte cannot stand for itself in a string: a quote, backslash or control character. */
haul_inline bool
haul_json_needs_escape(char byte)
{
    return (uint8_t) byte < ' ' || byte == '"' || byte == '\\';
}

/* haul_json_needs_escape() for sixteen bytes. */
haul_inline haul_signed_bytes
haul_json_special_bytes(haul_bytes bytes)
{
    return (bytes == '"') | (bytes == '\\') | (bytes < ' ');
}

/* ---- Reading ---- */

/* The byte that a backslash and this letter stand for, or 0 if they are no escape of two bytes. */
haul_inline char
haul_json_short_escape(char letter)
{
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

    return meanings[(uint8_t) letter];
}

/* The UTF-16 code unit that the \uXXXX at `at` stands for, or -1 if something else is there. */
static inline int32_t
haul_json_code_unit(const char *at)
{
    int32_t unit = 0;

    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    for (int i = 2; i < HAUL_JSON_LONGEST_ESCAPE; i++)
    {
        if (haul_hex_value(at[i]) > 15)
            return -1;
        unit = unit << 4 | (int32_t) haul_hex_value(at[i]);
    }
    return unit;
}

/*
 * Returns what follows the escape at `at`, or NULL if it is malformed.  Unlike
 * haul_json_decode_escape(), this accepts \u0000 and unpaired surrogates.
 */
haul_inline const char *
haul_json_skip_escape(const char *at)
{
    if (haul_json_short_escape(at[1]) != 0)
        return at + 2;
    return haul_json_code_unit(at) >= 0 ? at + HAUL_JSON_LONGEST_ESCAPE : NULL;
}

/*
 * Writes the character that the escape at `at` stands for to *to, in UTF-8, and advances *to.  A
 * surrogate pair counts as one escape.  Returns what follows, or NULL for a malformed escape, an
 * unpaired surrogate, or \u0000, which no text of PostgreSQL's can hold.
 */
haul_inline const char *
haul_json_decode_escape(const char *at, char **to)
{
    int32_t code;

    if ((**to = haul_json_short_escape(at[1])) != 0)
    {
        ++*to;
        return at + 2;
    }
    if ((code = haul_json_code_unit(at)) <= 0)
        return NULL;

    /* Above 0xFFFF, UTF-16 puts ten bits in a unit from 0xD800 and ten in a unit from 0xDC00. */
    if (code >= 0xD800 && code <= 0xDFFF)
    {
        int32_t low = haul_json_code_unit(at += HAUL_JSON_LONGEST_ESCAPE);

        if (code >= 0xDC00 || low < 0xDC00 || low > 0xDFFF)
            return NULL;
        code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    *to = haul_utf8_write(*to, (uint32_t) code);
    return at + HAUL_JSON_LONGEST_ESCAPE;
}

/* ---- Writing ---- */

/*
 * Writes the escape for a byte that needs one, and returns the escape's end.  A control character
 * becomes \u00XX, unless short_form is set and JSON has a letter for it, as in \t.
 */
static inline char *
haul_json_write_escape(char *to, char byte, bool short_form)
{
    static const char letters[256] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
                                      ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};

    if (letters[(uint8_t) byte] != 0 && (short_form || byte >= ' '))
    {
        to[0] = '\\';
        to[1] = letters[(uint8_t) byte];
        return to + 2;
    }
    haul_write32(to, haul_read32("\\u00"));
    to[4] = (char) ('0' + (byte >> 4));
    to[5] = "0123456789abcdef"[byte & 15];
    return to + HAUL_JSON_LONGEST_ESCAPE;
}

/*
 * Writes text as a string with its quotes, and returns the end.  This version goes a byte at a
 * time, so it needs no padding, and can quote in place if text lies at the very end of the room
 * that the result will take.  short_forms is as for haul_json_write_escape().
 */
static inline char *
haul_json_quote(char *to, const char *text, size_t length, bool short_forms)
{
    *to++ = '"';
    for (size_t i = 0; i < length; i++)
        if (haul_json_needs_escape(text[i]))
            to = haul_json_write_escape(to, text[i], short_forms);
        else
            *to++ = text[i];
    *to++ = '"';
    return to;
}

/*
 * Copies text up to the first byte that needs an escape, and returns how many bytes that is.  This
 * goes a vector at a time, so `to` and text must be padded.
 */
haul_inline size_t
haul_json_copy_plain(char *to, const char *text, size_t length)
{
    for (size_t done = 0;; done += HAUL_VECTOR_BYTES)
    {
        haul_bytes bytes = haul_read_vector(text + done);
        size_t plain = haul_first_match(haul_json_special_bytes(bytes));

        haul_write_vector(to + done, bytes);
        if (done + plain >= length)
            return length;
        if (plain < HAUL_VECTOR_BYTES)
            return done + plain;
    }
}

/*
 * haul_json_quote() with short forms, a vector at a time, so `to` and text must be padded.  The
 * output is that of the server's escape_json().
 */
haul_inline char *
haul_json_quote_padded(char *to, const char *text, size_t length)
{
    size_t plain;

    *to++ = '"';
    while ((plain = haul_json_copy_plain(to, text, length)) < length)
    {
        to = haul_json_write_escape(to + plain, text[plain], /* short_form = */ true);
        text += plain + 1;
        length -= plain + 1;
    }
    to[length] = '"';
    return to + length + 1;
}

#endif
