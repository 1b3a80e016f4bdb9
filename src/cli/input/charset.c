/*
 * charset.c: tells UTF-8 from Windows-1252, and that from other encodings.
 *
 * Nearly any bytes are valid Windows-1252, so validity proves nothing.  That encoding is assumed
 * only if the result also looks like Western European text.
 */
#include "cli/input/charset.h"

#include "support/utf8.h"

#include <ctype.h>

/* A text may have about one byte in this many that does not fit its encoding. */
#define TOLERANCE 20

/*
 * Whether a byte is a letter in Windows-1252: an ASCII one, one from 0xC0 on but for the signs of
 * multiplication and division, or one of the seven below 0xA0.
 */
static bool
is_western_letter(unsigned char byte)
{
    return isalpha(byte) || (byte >= 0xC0 && byte != 0xD7 && byte != 0xF7) ||
           (byte >= 0x80 && strchr("\x8A\x8C\x8E\x9A\x9C\x9E\x9F", byte) != NULL);
}

/*
 * Whether Windows-1252 would make something of the byte at `at` that Western text does not have.
 * That is a run of four such bytes, an unassigned byte, a capital after a small letter, or a sign
 * within a word.
 */
static bool
is_not_western(const unsigned char *data, size_t length, size_t at)
{
    unsigned char byte = data[at];
    unsigned char before = at > 0 ? data[at - 1] : ' ';
    unsigned char after = at + 1 < length ? data[at + 1] : ' ';
    size_t run = 0;

    while (at + run < length && run < 4 && data[at + run] >= 0x80 && data[at + run] != 0xA0)
        run++;
    if (run == 4 || strchr("\x81\x8D\x8F\x90\x9D", byte) != NULL)
        return true;
    if (is_western_letter(byte))
        return islower(before) && (byte < 0x90 || byte == 0x9F || (byte >= 0xC0 && byte < 0xDF));

    /* Apostrophes, dashes and spaces may stand inside a word, and a few signs at its ends. */
    if (strchr("\x85\x91\x92\x96\x97\xA0\xAD\xB0\xB4\xB5\xB7\xD7", byte) != NULL)
        return false;
    if (strchr("\x82\x83\x87\x88\x98\xA4\xA8\xAF\xB8", byte) != NULL)
        return is_western_letter(before) || is_western_letter(after);
    return is_western_letter(before) && is_western_letter(after);
}

haul_byte_counts
haul_count_bytes(const haul_buffer *text, bool whole)
{
    const unsigned char *data = (const unsigned char *) text->data;
    haul_byte_counts counts = {0};

    for (size_t at = 0; at < text->length; at++)
    {
        size_t width = data[at] >= 0xF0 ? 4 : data[at] >= 0xE0 ? 3 : 2;

        if (data[at] < 0x80)
            continue;
        if (at + width > text->length && !whole)
            break;
        if (haul_utf8_character_length(text->data + at, text->length - at) > 0)
        {
            counts.characters++;
            at += width - 1;
            continue;
        }
        if (counts.others++ == 0)
            counts.first_other = at;
        counts.not_western += is_not_western(data, text->length, at);
    }
    counts.is_utf8 = counts.others == 0 || counts.characters * TOLERANCE > counts.others;
    counts.is_western = !counts.is_utf8 && counts.not_western * TOLERANCE <= counts.others;
    return counts;
}
