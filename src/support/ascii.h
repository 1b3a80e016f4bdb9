/*
 * ascii.h: compares text without regard to the case of ASCII letters.
 *
 * The C library's strncasecmp() follows the locale, which the server changes while threads run.
 */
#ifndef HAUL_ASCII_H
#define HAUL_ASCII_H

#include "support/bytes.h"

/* The lower case of an ASCII letter.  Any other byte is returned as it is. */
haul_inline char
haul_ascii_lower(char byte)
{
    return (char) (byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte);
}

/* Whether the `length` bytes at text are the C string `word`, in any case. */
haul_inline bool
haul_equals_any_case(const char *text, size_t length, const char *word)
{
    if (length != strlen(word))
        return false;
    for (size_t i = 0; i < length; i++)
        if (haul_ascii_lower(text[i]) != haul_ascii_lower(word[i]))
            return false;
    return true;
}

#endif
