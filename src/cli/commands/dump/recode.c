/*
 * recode.c: converts a dump's text with iconv, and proves that nothing is lost.
 *
 * iconv does not refuse every character that an encoding lacks.  It drops some, such as Unicode's
 * tags, and writes a similar one for others, such as a backslash for the yen sign.  So each text is
 * converted back and compared.  Each also ends in the encoding's first state, and so stands alone.
 */
#include "cli/commands/dump/recode.h"

#include "cli/common/flags.h"
#include "cli/detect/detect.h"
#include "support/utf8.h"

#include <errno.h>
#include <inttypes.h>

/* How much of its line a message shows before a character. */
#define EXCERPT_BYTES 40

/* Room for the escape sequence that returns to an encoding's first state, and for a character. */
#define SHIFT_BYTES 16

/* Names that promise a byte-order mark, and for which haul_iconv_name() gives one that does not. */
#define MARKED_NAMES "UTF-16|UTF_16|UTF16|UTF-8-SIG|UTF_8_SIG|UTF8-SIG|UTF8SIG"

/* Replaces `out` with as much of the text as can be converted. */
static void
convert(iconv_t converter, const char *text, size_t length, haul_buffer *out)
{
    char *from = (char *) text;
    bool needs_room;

    out->length = 0;
    do
    {
        size_t room = 2 * length + SHIFT_BYTES;
        char *to = haul_need(haul_buffer_reserve(out, room + SHIFT_BYTES));

        needs_room = iconv(converter, &from, &length, &to, &room) == (size_t) -1 && errno == E2BIG;
        if (!needs_room)
            (void) iconv(converter, NULL, NULL, &to, &(size_t){room + SHIFT_BYTES});
        out->length = (size_t) (to - out->data);
    } while (needs_room);
}

static iconv_t
open_converter(const char *to, const char *from)
{
    iconv_t converter = iconv_open(to, from);

    if ((intptr_t) converter == -1)
        haul_throw_errno("could not convert from %s to %s", from, to);
    return converter;
}

void
haul_recoder_open(haul_recoder *self, const char *name)
{
    self->name = name;
    self->forth = open_converter(name, "UTF-8");
    self->back = open_converter("UTF-8", name);
}

void
haul_recoder_close(haul_recoder *self)
{
    if (self->forth != NULL)
        (void) iconv_close(self->forth);
    if (self->back != NULL)
        (void) iconv_close(self->back);
    haul_buffer_free(&self->converted);
    haul_buffer_free(&self->restored);
}

size_t
haul_recoded_length(haul_recoder *self, const char *text, size_t length)
{
    convert(self->forth, text, length, &self->converted);
    return self->converted.length;
}

static uint64_t
count_lines(const char *text, size_t length)
{
    uint64_t count = 0;

    for (size_t i = 0; i < length; i++)
        count += text[i] == '\n';
    return count;
}

/* The code point of a character of so many bytes. */
static unsigned
code_point(const char *character, size_t width)
{
    unsigned code = (unsigned char) character[0] & (width > 1 ? 0x7FU >> width : 0x7FU);

    for (size_t i = 1; i < width; i++)
        code = code << 6 | (character[i] & 0x3F);
    return code;
}

/* Throws for the first character of the text that self->restored does not have. */
static _Noreturn void
throw_lost_character(const haul_recoder *self, const haul_buffer *text)
{
    const char *data = text->data;
    size_t at = 0;
    size_t start, width;

    while (at < haul_min(text->length - 1, self->restored.length) &&
           data[at] == self->restored.data[at])
        at++;
    while (at > 0 && haul_utf8_is_continuation(data[at]))
        at--;
    width = haul_max(haul_utf8_character_length(data + at, text->length - at), 1);
    for (start = at; start > 0 && data[start - 1] != '\n'; start--)
        if (at - start >= EXCERPT_BYTES && !haul_utf8_is_continuation(data[start]))
            break;
    haul_throw(HAUL_EXIT_DATA,
               "encoding %s lacks the character \"%.*s\" (U+%04X)\n"
               "detail: Line %" PRIu64 " of the file would have: %.*s\n"
               "hint: Write UTF-8, which spreadsheets recognise with --bom.",
               self->name, (int) width, data + at, code_point(data + at, width),
               self->lines + count_lines(data, at) + 1, (int) (at + width - start), data + start);
}

void
haul_recode(haul_recoder *self, haul_buffer *text)
{
    haul_buffer original = *text;

    convert(self->forth, text->data, text->length, &self->converted);
    convert(self->back, self->converted.data, self->converted.length, &self->restored);
    if (self->restored.length != text->length ||
        memcmp(self->restored.data, text->data, text->length) != 0)
        throw_lost_character(self, text);
    self->lines += count_lines(text->data, text->length);
    *text = self->converted;
    self->converted = original;
}

/*
 * For some names, such as UTF-32, iconv puts a mark of its own before each text.  The name with a
 * byte order is used instead, with one mark for each file.
 */
haul_dump_charset
haul_dump_choose_charset(const char *encoding, bool bom)
{
    static haul_arena names;
    haul_dump_charset charset = {encoding != NULL ? haul_iconv_name(encoding, &names) : "UTF-8",
                                 bom};
    haul_recoder probe = {0};
    size_t one, two;

    if (charset.name == NULL)
        haul_throw_usage("unknown --encoding \"%s\"", encoding);
    charset.has_mark |= encoding != NULL && haul_choice_position(MARKED_NAMES, encoding) > 0;
    if (strcmp(charset.name, "UTF-8") == 0)
        return (haul_dump_charset){.has_mark = charset.has_mark};

    haul_recoder_open(&probe, charset.name);
    if (bom && haul_recoded_length(&probe, HAUL_BYTE_ORDER_MARK, strlen(HAUL_BYTE_ORDER_MARK)) == 0)
        haul_throw_usage("--bom applies to UTF-8, UTF-16 and UTF-32");
    one = haul_recoded_length(&probe, "a", 1);
    two = haul_recoded_length(&probe, "aa", 2);
    if (two > one && two < 2 * one && two - one > 1)
        charset = (haul_dump_charset){two - one == 2 ? "UTF-16LE" : "UTF-32LE", true};
    haul_recoder_close(&probe);
    return charset;
}
