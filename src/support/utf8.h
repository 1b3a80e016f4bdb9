/*
 * utf8.h: checks and writes one UTF-8 character.
 *
 * Whole texts are checked by the scan kernels (haul_host.valid_utf8), many bytes at a time.
 */
#ifndef HAUL_UTF8_H
#define HAUL_UTF8_H

#include "support/bytes.h"

/* Whether a byte is the second or a later one of a character: 10xxxxxx. */
haul_inline bool
haul_utf8_is_continuation(char byte)
{
    return (byte & 0xC0) == 0x80;
}

/*
 * Returns the length of the character that text starts with, or 0 if that is NUL, malformed or
 * longer than `available` bytes.  Overlong forms and surrogates are malformed, as they are to the
 * server's pg_utf8_islegal().  No byte after the first wrong one is read, so SIZE_MAX will do as
 * `available` for a C string.
 */
static inline size_t
haul_utf8_character_length(const char *text, size_t available)
{
    /* By length: the first code point that needs so many bytes. */
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t) text[0];
    size_t length = 2 + (size_t) (lead >= 0xE0) + (size_t) (lead >= 0xF0);
    uint32_t code = lead & (0x7FU >> length);

    if (lead < 0x80)
        return lead != 0;
    if (lead < 0xC0 || lead >= 0xF8 || length > available)
        return 0;
    for (size_t i = 1; i < length; i++)
    {
        if (!haul_utf8_is_continuation(text[i]))
            return 0;
        code = code << 6 | (text[i] & 0x3FU);
    }
    if (code < smallest[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        return 0;
    return length;
}

/* Writes a code point as one to four bytes, and returns their end. */
static inline char *
haul_utf8_write(char *to, uint32_t code)
{
    /*
     * By the number of continuation bytes, each of which takes six bits: the first byte's high
     * bits.
     */
    static const uint8_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *to++ = (char) (leads[more] | code >> 6 * more);
    while (more-- > 0)
        *to++ = (char) (0x80 | (code >> 6 * more & 0x3F));
    return to;
}

#endif
