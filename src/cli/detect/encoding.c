/*
 * encoding.c: finds a text file's character encoding: by its byte-order mark, by --encoding, or
 * else by its bytes.
 */
#include "cli/detect/detect.h"
#include "cli/detect/steps.h"

#include <ctype.h>
#include <iconv.h>
#include <strings.h>

/*
 * The encodings that have byte-order marks. UTF-32LE's starts with UTF-16LE's, so it comes first.
 */
static const haul_charset marked[] = {
    {.name = "UTF-8", .mark = "\xEF\xBB\xBF", .mark_length = 3},
    {.name = "UTF-32LE", .converted = true, .mark = "\xFF\xFE\0\0", .mark_length = 4},
    {.name = "UTF-32BE", .converted = true, .mark = "\0\0\xFE\xFF", .mark_length = 4},
    {.name = "UTF-16LE", .converted = true, .mark = "\xFF\xFE", .mark_length = 2},
    {.name = "UTF-16BE", .converted = true, .mark = "\xFE\xFF", .mark_length = 2}};

/* PostgreSQL's names that iconv lacks or takes otherwise.  WIN and digits is handled apart. */
static const char *const aliases[][2] = {{"UTF8|UTF8SIG|UNICODE", "UTF-8"},
                                         {"UTF16", "UTF-16LE"},
                                         {"LATIN9", "ISO-8859-15"},
                                         {"ISO88595", "ISO-8859-5"},
                                         {"ANSI", "WINDOWS-1252"},
                                         {"SJIS|SHIFTJIS|MSKANJI|WINDOWS932", "CP932"},
                                         {"SHIFTJIS2004", "SHIFT_JISX0213"},
                                         {"EUCJIS2004", "EUC-JISX0213"},
                                         {"KOI8", "KOI8-R"},
                                         {"ALT", "CP866"},
                                         {"WIN", "CP1251"},
                                         {"ABC", "CP1258"}};

const char *
haul_iconv_name(const char *given, haul_arena *arena)
{
    char *bare = haul_arena_text(arena, given, strlen(given));
    size_t length = 0;
    const char *const tries[] = {given, bare};

    for (const char *at = given; *at != '\0'; at++)
        if (isalnum((unsigned char) *at))
            bare[length++] = *at;
    bare[length] = '\0';

    for (size_t i = 0; i < haul_lengthof(aliases); i++)
        if (haul_choice_position(aliases[i][0], bare) > 0)
            return aliases[i][1];
    if (strncasecmp(bare, "WIN", 3) == 0 && isdigit((unsigned char) bare[3]))
        return haul_iconv_name(haul_arena_format(arena, "CP%s", bare + 3), arena);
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

/*
 * The name of UTF-16 in the byte order that the text seems to have, or NULL. Without a mark, UTF-16
 * shows in the NULs that make up one half of every ASCII character: over half of the first pairs
 * must have one on one side, and hardly any on the other.
 */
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

/* Judges the encoding by the bytes alone.  Throws if they suit neither Unicode nor Windows-1252. */
static void
guess_encoding(haul_detector *detector)
{
    haul_file_profile *profile = detector->profile;
    const haul_buffer *start = &detector->start;
    const char *wide = unmarked_utf16(start);
    haul_byte_counts counts = haul_count_bytes(start, detector->start_is_whole);
    uint64_t line = 1;

    if (wide == NULL && counts.is_utf8)
        profile->charset.open = !detector->start_is_whole && counts.characters + counts.others == 0;
    else if (wide != NULL || counts.is_western)
        profile->charset = (haul_charset){
            .name = wide != NULL ? wide : HAUL_WESTERN, .converted = true, .guessed = true};
    else
    {
        for (size_t i = 0; i < counts.first_other; i++)
            line += start->data[i] == '\n';
        haul_refuse_file(
            profile, line,
            "Name the file's encoding with --encoding, such as WIN1250, WIN1251, SJIS or GBK.",
            "byte 0x%02x is not UTF-8, and the text does not look like Windows-1252",
            (unsigned char) start->data[counts.first_other]);
    }
}

void
haul_find_encoding(haul_detector *detector)
{
    haul_file_profile *profile = detector->profile;
    const haul_buffer *start = &detector->start;
    const char *given = profile->options->encoding;
    const char *name = given != NULL ? haul_iconv_name(given, &profile->arena) : "UTF-8";

    if (name == NULL)
        haul_refuse_option(profile, "", "unknown --encoding \"%s\"", given);

    /* A mark outranks the option, which may have been meant for other files of the same load. */
    for (size_t i = 0; i < haul_lengthof(marked); i++)
        if (start->length >= marked[i].mark_length &&
            memcmp(start->data, marked[i].mark, marked[i].mark_length) == 0)
        {
            /* Five letters tell UTF-8, UTF-16 and UTF-32 apart, whatever the byte order. */
            if (given != NULL && strncasecmp(name, marked[i].name, strlen("UTF-8")) != 0)
                haul_guess(profile, "Leave out --encoding for this file.",
                           "the file starts with the byte-order mark of %s, and is read as that "
                           "and not as --encoding says",
                           marked[i].name);
            profile->charset = marked[i];
            return;
        }
    profile->charset = (haul_charset){.name = name, .converted = strcmp(name, "UTF-8") != 0};

    /* A format that is UTF-8 by definition is converted only if a mark or the user says so. */
    if (given == NULL && !profile->options->strict &&
        (profile->format->flags & HAUL_FORMAT_TEXTUAL) != 0)
        guess_encoding(detector);
}
