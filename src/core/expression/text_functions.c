/*
 * text_functions.c: the functions of text, varchar and char that need no collation.
 *
 * Mirrors textlen(), dotrim(), textcat(), varchar(), bpchar() and MatchText().  In every encoding
 * that a database can have, a byte below 128 is a character by itself.
 */
#include "core/expression/functions.h"
#include "core/value/text.h"
#include "support/utf8.h"

/* The longest result of a concatenation.  Longer ones would be toasted by the server anyway. */
#define LONGEST_CONCATENATION 8192

bool
haul_operand_from_text(haul_cell *value, int32_t typmod, const haul_function_call *call)
{
    const haul_codec codec = {.type = call->result, .typmod = typmod, .settings = call->settings};

    value->state = HAUL_CELL_VALUE;
    if (haul_value_parse(&codec, HAUL_FORM_TEXT, value, 1, call->arena) > 0)
        return false;
    *value = haul_operand_of(call->result, *value);
    return true;
}

/* A cast to varchar(n) or char(n) does as the input function does, wherever that succeeds. */
bool
haul_text_apply_typmod(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return haul_operand_from_text(value, (int32_t) second->word, call);
}

bool
haul_text_length(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    haul_encoding encoding = call->settings->encoding;
    int64_t characters = value->length;

    if (encoding != HAUL_ENCODING_SINGLE_BYTE && !haul_text_is_ascii(call->settings, value))
    {
        if (encoding != HAUL_ENCODING_UTF8)
            return false;
        for (size_t i = 0; i < value->length; i++)
            characters -= haul_utf8_is_continuation(value->data[i]);
    }
    value->word = characters;
    return true;
}

bool
haul_text_octet_length(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    value->word = value->length;
    return true;
}

/* Whether the text's characters can be told apart by looking at single bytes. */
haul_inline bool
has_known_characters(const haul_cell *text, const haul_function_call *call)
{
    return call->settings->encoding != HAUL_ENCODING_OTHER ||
           haul_text_is_ascii(call->settings, text);
}

bool
haul_text_ltrim(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    for (; value->length > 0 && value->data[0] == ' '; value->length--)
        value->data++;
    return has_known_characters(value, call);
}

bool
haul_text_rtrim(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    while (value->length > 0 && value->data[value->length - 1] == ' ')
        value->length--;
    return has_known_characters(value, call);
}

bool
haul_text_btrim(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    return haul_text_ltrim(value, second, call) && haul_text_rtrim(value, second, call);
}

bool
haul_text_concatenate(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    size_t length = (size_t) value->length + second->length;
    char *room = length <= LONGEST_CONCATENATION ? haul_arena_reserve(call->arena, length) : NULL;

    if (room == NULL)
        return false;
    memcpy(room, value->data, value->length);
    memcpy(room + value->length, second->data, second->length);
    return haul_cell_keep(value, call->arena, room, room + length);
}

bool
haul_like_pattern_is_simple(const haul_cell *pattern)
{
    return memchr(pattern->data, '_', pattern->length) == NULL &&
           memchr(pattern->data, '\\', pattern->length) == NULL;
}

/*
 * Whether the text is the pattern's pieces, in their order, with anything where a % stands.  Each
 * piece between two of those takes its earliest place, which leaves the most room for the others.
 */
static bool
matches(const char *text, const char *text_end, const char *piece, const char *pattern_end)
{
    for (bool is_first = true;; is_first = false)
    {
        const char *percent = memchr(piece, '%', (size_t) (pattern_end - piece));
        size_t length = (size_t) ((percent != NULL ? percent : pattern_end) - piece);
        size_t rest = (size_t) (text_end - text);

        if (rest < length)
            return false;
        if (percent == NULL)
            return (!is_first || rest == length) && memcmp(text_end - length, piece, length) == 0;
        text = memmem(text, is_first ? length : rest, piece, length);
        if (text == NULL)
            return false;
        text += length;
        piece = percent + 1;
    }
}

/* The caller has tested the pattern with haul_like_pattern_is_simple(). */
bool
haul_text_like(haul_cell *value, const haul_cell *second, const haul_function_call *call)
{
    if (!has_known_characters(value, call))
        return false;
    value->word = matches(value->data, value->data + value->length, second->data,
                          second->data + second->length);
    return true;
}
