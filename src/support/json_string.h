/*
 * json_string.h: the strings of JSON (RFC 8259): finding their end, and their escapes both ways.
 *
 * Two parsers are built on these: core/value/json.c, which only accepts or declines a document, and
 * formats/jsonl/json.c, which words an error for each mistake.  The functions that work on vectors
 * read and write up to sixteen bytes too many, so their texts must be followed by HAUL_PADDING.
 */
#ifndef HAUL_JSON_STRING_H
#define HAUL_JSON_STRING_H

#include "support/vector.h"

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

/*
 * Reads the escape that starts with the backslash at `at`, and returns what follows, or NULL if the
 * escape is malformed.  *unit gets the UTF-16 code unit, which may be 0 or half of a surrogate
 * pair.
 */
const char *haul_json_read_escape(const char *at, uint32_t *unit);

/*
 * Writes the character that the escape at `at` stands for to *to, in UTF-8, and advances *to.  A
 * surrogate pair counts as one escape.  Returns what follows, or NULL for a malformed escape, an
 * unpaired surrogate, or \u0000, which no text of PostgreSQL's can hold.
 */
const char *haul_json_decode_escape(const char *at, char **to);

/* ---- Writing ---- */

/*
 * Writes the escape for a byte that needs one, and returns the escape's end.  A control character
 * becomes \u00XX, unless short_form is set and JSON has a letter for it, as in \t.
 */
char *haul_json_write_escape(char *to, char byte, bool short_form);

/*
 * Writes text as a string with its quotes, and returns the end.  This version goes a byte at a
 * time, so it needs no padding, and text may lie at the end of the room that the string will take.
 */
char *haul_json_quote(char *to, const char *text, size_t length, bool short_forms);

/* haul_json_quote() with short forms, a vector at a time.  Compare the server's escape_json(). */
haul_inline char *
haul_json_quote_padded(char *to, const char *text, size_t length)
{
    *to++ = '"';
    for (;;)
    {
        haul_bytes bytes = haul_load_bytes(text);
        size_t plain =
            (size_t) __builtin_ctz(haul_top_bits(haul_json_special_bytes(bytes)) | 1U << 16);

        haul_store_bytes(to, bytes);
        if (plain >= length)
            break;
        to += plain;
        if (plain < sizeof(bytes))
            to = haul_json_write_escape(to, text[plain++], true);
        text += plain;
        length -= plain;
    }
    to[length] = '"';
    return to + length + 1;
}

#endif
