/*
 * encoding.c: finds a text file's character encoding.
 *
 * Nearly any bytes are valid Windows-1252, so validity proves nothing.  That encoding is assumed
 * only if the result also looks like Western European text; otherwise the user must name one.
 */
#include "cli/detect/encoding.h"

#include "core/scan/kernel.h"

#include <ctype.h>
#include <iconv.h>
#include <strings.h>

#define WESTERN "Windows-1252"

/* UTF-32LE's mark starts with UTF-16LE's, so it comes first. */
static const haul_charset marked[] = {
    {.name = "UTF-8", .mark = "\xEF\xBB\xBF", .mark_length = 3},
    {.name = "UTF-32LE", .converted = true, .mark = "\xFF\xFE\0\0", .mark_length = 4},
    {.name = "UTF-32BE", .converted = true, .mark = "\0\0\xFE\xFF", .mark_length = 4},
    {.name = "UTF-16LE", .converted = true, .mark = "\xFF\xFE", .mark_length = 2},
    {.name = "UTF-16BE", .converted = true, .mark = "\xFE\xFF", .mark_length = 2}};

/* PostgreSQL's names that iconv lacks or takes otherwise.  WIN and digits is handled apart. */
static const char *const aliases[][2] = {{"UTF8", "UTF-8"},
                                         {"UNICODE", "UTF-8"},
                                         {"LATIN9", "ISO-8859-15"},
                                         {"ISO88595", "ISO-8859-5"},
                                         {"SJIS", "CP932"},
                                         {"ANSI", "WINDOWS-1252"},
                                         {"UTF16", "UTF-16LE"},
                                         {"UTF8SIG", "UTF-8"},
                                         {"SHIFTJIS", "CP932"},
                                         {"MSKANJI", "CP932"},
                                         {"WINDOWS932", "CP932"},
                                         {"SHIFTJIS2004", "SHIFT_JISX0213"},
                                         {"EUCJIS2004", "EUC-JISX0213"},
                                         {"KOI8", "KOI8-R"},
                                         {"ALT", "CP866"},
                                         {"WIN", "CP1251"},
                                         {"ABC", "CP1258"}};

static const char *
iconv_name(const char *given, haul_pool *pool)
{
    char *bare = haul_pool_text(pool, given, strlen(given));
    size_t length = 0;
    const char *const tries[] = {given, bare};

    for (const char *at = given; *at != '\0'; at++)
        if (isalnum((unsigned char) *at))
            bare[length++] = *at;
    bare[length] = '\0';

    for (size_t i = 0; i < haul_lengthof(aliases); i++)
        if (strcasecmp(bare, aliases[i][0]) == 0)
            return aliases[i][1];
    if (strncasecmp(bare, "WIN", 3) == 0 && isdigit((unsigned char) bare[3]))
        return iconv_name(haul_pool_format(pool, "CP%s", bare + 3), pool);
    for (size_t i = 0; i < haul_lengthof(tries) && length > 0 && !strchr(given, '/'); i++)
    {
        iconv_t converter = iconv_open("UTF-8", tries[i]);

        if ((intptr_t) converter != -1)
        {
            (void) iconv_close(converter);
            return tries[i];
        }
    }
    return NULL;
}

/* Without a mark, UTF-16 shows in the NULs that make up one half of every ASCII character. */
static const char *
unmarked_utf16(const haul_buffer *start)
{
    size_t pairs = haul_min(start->length, 4096) / 2;
    size_t nuls[2] = {0, 0};

    for (size_t i = 0; i < 2 * pairs; i++)
        nuls[i % 2] += start->data[i] == '\0';
    for (size_t half = 0; half < 2; half++)
        if (pairs >= 4 && nuls[half] > pairs / 2 && nuls[1 - half] <= pairs / 16)
            return half == 1 ? "UTF-16LE" : "UTF-16BE";
    return NULL;
}

static bool
is_western_letter(unsigned char byte)
{
    return isalpha(byte) || (byte >= 0xC0 && byte != 0xD7 && byte != 0xF7) ||
           (byte >= 0x80 && strchr("\x8A\x8C\x8E\x9A\x9C\x9E\x9F", byte) != NULL);
}

/* Whether Windows-1252 would make something of the byte at `at` that Western text does not have. */
static bool
is_outlandish(const unsigned char *data, size_t length, size_t at)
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

typedef struct byte_census
{
    size_t characters; /* of well-formed UTF-8, outside ASCII */
    size_t others;
    size_t outlandish;
    size_t first_other;
} byte_census;

static byte_census
take_census(const haul_buffer *start, bool whole)
{
    const haul_host *host = &haul_kernel_find("auto")->host;
    const unsigned char *data = (const unsigned char *) start->data;
    byte_census census = {0};

    for (size_t at = 0; at < start->length; at++)
    {
        size_t width = data[at] >= 0xF0 ? 4 : data[at] >= 0xE0 ? 3 : 2;

        if (data[at] < 0x80)
            continue;
        if (at + width > start->length && !whole)
            break;
        if (at + width <= start->length && host->valid_utf8(start->data + at, width) == width)
        {
            census.characters++;
            at += width - 1;
            continue;
        }
        if (census.others++ == 0)
            census.first_other = at;
        census.outlandish += is_outlandish(data, start->length, at);
    }
    return census;
}

/* A file with any real UTF-8 in it is UTF-8 with bad rows, which are reported one by one. */
static bool
is_utf8(const byte_census *census)
{
    return census->others == 0 || census->characters * 20 > census->others;
}

bool
haul_is_western(const haul_buffer *bytes, bool whole)
{
    byte_census census = take_census(bytes, whole);

    return !is_utf8(&census) && census.outlandish * 20 <= census.others;
}

static bool
guess(const haul_buffer *start, bool whole, haul_charset *charset, haul_problem *problem)
{
    const char *wide = unmarked_utf16(start);
    byte_census census = take_census(start, whole);
    uint64_t line = 1;

    if (wide == NULL && is_utf8(&census))
    {
        charset->open = !whole && census.characters + census.others == 0;
        return true;
    }
    if (wide != NULL || haul_is_western(start, whole))
    {
        *charset = (haul_charset){
            .name = wide != NULL ? wide : WESTERN, .converted = true, .guessed = true};
        return true;
    }
    for (size_t i = 0; i < census.first_other; i++)
        line += start->data[i] == '\n';
    haul_refuse(problem, HAUL_ERROR_DATA, line,
                "byte 0x%02x is not UTF-8, and the text does not look like Windows-1252",
                (unsigned char) start->data[census.first_other]);
    return haul_advise(problem, "Name the file's encoding with --encoding, such as WIN1250, "
                                "WIN1251, SJIS or GBK.");
}

bool
haul_charset_detect(const haul_buffer *start, bool whole, const haul_file_options *options,
                    haul_pool *pool, haul_charset *charset, haul_problem *problem)
{
    *charset = (haul_charset){.name = "UTF-8"};
    if (options->encoding != NULL)
    {
        charset->name = iconv_name(options->encoding, pool);
        if (charset->name == NULL)
            return haul_refuse(problem, HAUL_ERROR_OPTION, 0, "unknown --encoding \"%s\"",
                               options->encoding);
        charset->converted = strcmp(charset->name, "UTF-8") != 0;
    }

    /* A mark outranks the option, which may have been meant for other files of the same load. */
    for (size_t i = 0; i < haul_lengthof(marked); i++)
        if (start->length >= marked[i].mark_length &&
            memcmp(start->data, marked[i].mark, marked[i].mark_length) == 0)
        {
            bool agrees = options->encoding == NULL ||
                          strncasecmp(charset->name, marked[i].name, strlen("UTF-8")) == 0;

            *charset = marked[i];
            charset->overruled = !agrees;
            return true;
        }
    return options->encoding != NULL || options->strict || guess(start, whole, charset, problem);
}

const char *
haul_charset_name(const haul_charset *charset)
{
    return charset->open && charset->guessed ? WESTERN : charset->name;
}

bool
haul_charset_is_converted(const haul_charset *charset)
{
    return charset->converted || charset->guessed;
}
