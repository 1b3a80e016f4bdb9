/*
 * sheet_text.c: writes a cell's text as a field of a sheet's CSV, and reads it back.
 */
#include "cli/input/workbook/sheet_text.h"

#include "support/digits.h"

/* Whether text would mean something else without quotes. */
static bool
needs_quotes(haul_cell text)
{
    bool has_point = false, has_digit = false, has_word = false;

    /* The first byte could begin COPY's end-of-data marker, or a byte-order mark. */
    if (text.length == 0 || text.data[0] == '\\' || text.data[0] == '\xEF')
        return true;
    for (const char *at = text.data; at < text.data + text.length; at++)
    {
        if (*at == ',' || *at == '"' || (unsigned char) *at < ' ')
            return true;
        has_point |= *at == '.';
        has_digit |= haul_is_digit(*at);
        has_word |= *at >= 'A' && *at <= 'z' && *at != 'e' && *at != 'E';
    }
    return has_point && has_digit && !has_word;
}

bool
haul_sheet_put_text(haul_buffer *line, haul_cell text, bool is_formula)
{
    char *to;

    if (!is_formula && !needs_quotes(text))
        return haul_buffer_append(line, text.data, text.length);
    if ((to = haul_buffer_reserve(line, 2 * (size_t) text.length + sizeof("\"?f=\""))) == NULL)
        return false;
    *to++ = '"';
    if (is_formula)
        to = mempcpy(to, (char[]){HAUL_SHEET_ESCAPE, 'f', '='}, 3);
    for (size_t i = 0; i < text.length; i++)
    {
        char byte = text.data[i];

        if (byte == '\n' || byte == '\r' || byte == HAUL_SHEET_ESCAPE)
        {
            *to++ = HAUL_SHEET_ESCAPE;
            byte = (char) (byte == '\n' ? 'n' : byte == '\r' ? 'r' : 'e');
        }
        else if (byte == '"')
            *to++ = '"';
        *to++ = byte;
    }
    *to++ = '"';
    line->length = (size_t) (to - line->data);
    return true;
}

size_t
haul_sheet_unescape(char *to, const char *from, size_t length)
{
    const char *start = to;

    for (const char *end = from + length; from < end; from++)
        if (*from != HAUL_SHEET_ESCAPE || from + 1 == end)
            *to++ = *from;
        else if (*++from != 'f')
            *to++ = (char) (*from == 'n' ? '\n' : *from == 'r' ? '\r' : HAUL_SHEET_ESCAPE);
    return (size_t) (to - start);
}

bool
haul_sheet_is_formula(haul_cell cell)
{
    return cell.length > 2 && cell.data[0] == HAUL_SHEET_ESCAPE && cell.data[1] == 'f';
}
