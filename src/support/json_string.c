/*
 * json_string.c: reads and writes the escapes in JSON's strings.
 */
#include "support/json_string.h"

#include "support/utf8.h"

/* UTF-16 writes a code point above 0xFFFF as a high and a low surrogate, with ten bits in each. */
#define HIGH_SURROGATE 0xD800
#define LOW_SURROGATE 0xDC00
#define SURROGATE_BITS 0x3FFU

const char *
haul_json_read_escape(const char *at, uint32_t *unit)
{
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

    *unit = (uint8_t) meanings[(uint8_t) at[1]];
    if (at[1] != 'u')
        return *unit != 0 ? at + 2 : NULL;
    for (int i = 2; i < HAUL_JSON_LONGEST_ESCAPE; i++)
    {
        if (haul_hex_value(at[i]) > 15)
            return NULL;
        *unit = *unit << 4 | haul_hex_value(at[i]);
    }
    return at + HAUL_JSON_LONGEST_ESCAPE;
}

const char *
haul_json_decode_escape(const char *at, char **to)
{
    uint32_t code;
    uint32_t low;

    at = haul_json_read_escape(at, &code);
    if (at == NULL || code == 0 || (code & ~SURROGATE_BITS) == LOW_SURROGATE)
        return NULL;
    if ((code & ~SURROGATE_BITS) == HIGH_SURROGATE)
    {
        at = *at == '\\' ? haul_json_read_escape(at, &low) : NULL;
        if (at == NULL || (low & ~SURROGATE_BITS) != LOW_SURROGATE)
            return NULL;
        code = 0x10000 + ((code & SURROGATE_BITS) << 10 | (low & SURROGATE_BITS));
    }
    *to = haul_utf8_write(*to, code);
    return at;
}

char *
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
    haul_store32(to, haul_load32("\\u00"));
    to[4] = (char) ('0' + (byte >> 4));
    to[5] = "0123456789abcdef"[byte & 15];
    return to + HAUL_JSON_LONGEST_ESCAPE;
}

char *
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
