/*
 * guard.c: keeps the start of a text or CSV file from misleading a load.
 *
 * A load judges a file by its start, and a value there may look like a byte-order mark, another
 * format's signature or another way of quoting.  Such a field is then spelled in a second way that
 * means the same to COPY: in quotes, or with an octal escape.  Any other file is as COPY writes it.
 */
#include "cli/commands/dump/dump.h"

#include "core/format/builtin.h"

#include <stdio.h>
#include <strings.h>

/* A signature with a control character has it within this many bytes. */
#define SIGNATURE_BYTES 8

/* Less than a load looks at. */
#define EVIDENCE_BYTES ((size_t) 64 << 10)

#define RIVAL_DELIMITERS ";\t|"

typedef struct syntax
{
    char delimiter;
    const char *null;
} syntax;

static void
splice(haul_buffer *text, size_t at, size_t removed, const char *added)
{
    size_t size = strlen(added);

    haul_need(haul_buffer_reserve(text, size));
    memmove(text->data + at + size, text->data + at + removed, text->length - at - removed);
    memcpy(text->data + at, added, size);
    text->length += size - removed;
}

/* The length of the field at that offset, which has no quoted or escaped delimiter. */
static size_t
field_length(const haul_buffer *text, size_t at, const syntax *spelling)
{
    size_t end = at;

    while (end < text->length && text->data[end] != spelling->delimiter && text->data[end] != '\n')
        end++;
    return end - at;
}

static bool
field_is(const haul_buffer *text, size_t at, const syntax *spelling, const char *word)
{
    return field_length(text, at, spelling) == strlen(word) &&
           memcmp(text->data + at, word, strlen(word)) == 0;
}

static bool
has_field(const haul_buffer *text, const syntax *spelling, const char *word)
{
    for (size_t at = 0; at < text->length; at += field_length(text, at, spelling) + 1)
        if (field_is(text, at, spelling, word))
            return true;
    return false;
}

static bool
starts_like_signature(const haul_buffer *text, const syntax *spelling)
{
    static const char *const starts[] = {"\xEF\xBB\xBF", "sep=", "%PDF-", "BZh"};
    size_t length = field_length(text, 0, spelling);

    for (size_t i = 0; i < haul_lengthof(starts); i++)
        if (length >= strlen(starts[i]) &&
            strncasecmp(text->data, starts[i], strlen(starts[i])) == 0)
            return true;
    for (size_t i = 0; i < haul_min(length, SIGNATURE_BYTES); i++)
        if ((unsigned char) text->data[i] < ' ')
            return true;
    return false;
}

/* The length of the CSV field at that offset, which may be in quotes. */
static size_t
csv_field_length(const haul_buffer *text, size_t at, const syntax *spelling)
{
    size_t end = at;

    while (end < text->length && text->data[end] == '"')
        end = (size_t) ((char *) memchr(text->data + end + 1, '"', text->length - end - 1) -
                        text->data) +
              1;
    return end - at + field_length(text, end, spelling);
}

static void
quote_field(haul_buffer *text, size_t at, size_t length)
{
    splice(text, at + length, 0, "\"");
    splice(text, at, 0, "\"");
}

/* Whether a backslash could make a load take this CSV file for the text format. */
static bool
could_pass_for_text(const haul_dump *dump, const syntax *spelling)
{
    const char *named = dump->format_of_name;

    if (dump->format_was_given || (spelling->delimiter != '\t' && dump->setup.column_count > 1))
        return false;
    return named == NULL ||
           (strcmp(named, "tsv") == 0 && haul_find_option(&dump->setup, "header") == NULL);
}

/* Whether most lines have that byte as often as they have the delimiter. */
static bool
splits_alike(const haul_dump *dump, const haul_buffer *text, char byte)
{
    size_t lines = 0, alike = 0, count = 0;

    for (size_t at = 0; at < haul_min(text->length, EVIDENCE_BYTES); at++)
        if (text->data[at] == '\n')
        {
            lines++;
            alike += count + 1 == dump->setup.column_count;
            count = 0;
        }
        else
            count += text->data[at] == byte;
    return 2 * alike > lines;
}

/* Without a header's names, the delimiters that a load could prefer to the comma. */
static void
find_rivals(const haul_dump *dump, const haul_buffer *text, const syntax *spelling, char *rivals)
{
    if (spelling->delimiter == ',' && dump->setup.column_count > 1 &&
        haul_find_option(&dump->setup, "header") == NULL)
        for (const char *rival = RIVAL_DELIMITERS; *rival != '\0'; rival++)
            if (splits_alike(dump, text, *rival))
                *rivals++ = *rival;
    *rivals = '\0';
}

/*
 * Quotes the fields that could mislead.  An apostrophe or a backslash cannot once some field is in
 * quotes, but \N can until it is in quotes itself.
 */
static void
guard_csv(const haul_dump *dump, haul_buffer *text, const syntax *spelling)
{
    bool minds_backslashes = could_pass_for_text(dump, spelling);
    bool has_quotes = false;
    char rivals[sizeof(RIVAL_DELIMITERS)];

    find_rivals(dump, text, spelling, rivals);
    for (size_t at = 0; at < text->length; at += csv_field_length(text, at, spelling) + 1)
    {
        size_t length = field_length(text, at, spelling);
        bool misleads = at == 0 && starts_like_signature(text, spelling);

        has_quotes |= text->data[at] == '"';
        if (length == 0 || text->data[at] == '"' || field_is(text, at, spelling, spelling->null))
            continue;

        /* The apostrophes of --escape-formulas are there to be seen. */
        misleads |= !has_quotes && text->data[at] == '\'' && !dump->escape_formulas;
        misleads |=
            !has_quotes && minds_backslashes && memchr(text->data + at, '\\', length) != NULL;
        for (const char *rival = rivals; *rival != '\0' && !has_quotes; rival++)
            misleads |= memchr(text->data + at, *rival, length) != NULL;
        if (minds_backslashes &&
            (field_is(text, at, spelling, "\\N") || field_is(text, at, spelling, "\\.")))
        {
            misleads = true;
            minds_backslashes = false;
        }
        if (misleads)
            quote_field(text, at, length);
        has_quotes |= misleads;
    }
}

/*
 * Whether a file in the text format could pass for CSV, and have other values as that.  A header or
 * another delimiter suggests CSV, and only \N in a file without quotes speaks clearly against it.
 */
static bool
could_pass_for_csv(const haul_dump *dump, const haul_buffer *text, const syntax *spelling,
                   bool is_whole)
{
    haul_buffer evidence = {text->data, haul_min(text->length, EVIDENCE_BYTES)};
    bool has_quotes = memchr(text->data, '"', text->length) != NULL ||
                      memchr(text->data, '\'', text->length) != NULL;

    if (dump->format_was_given || (has_field(&evidence, spelling, "\\N") && !has_quotes) ||
        (spelling->delimiter == '\t' && haul_find_option(&dump->setup, "header") == NULL))
        return false;
    return !is_whole || has_quotes || memchr(text->data, '\\', text->length) != NULL ||
           has_field(text, spelling, "");
}

/* Escapes the first character of the first field that has one.  Whole, so that the file stays
 * UTF-8. */
static void
escape_first(haul_buffer *text, const syntax *spelling)
{
    static const char letters[] = "bfnrtv", controls[] = "\b\f\n\r\t\v";
    char escapes[4 * sizeof("\\377")] = "";
    size_t at = 0;
    size_t count = 0;

    while (at < text->length && field_length(text, at, spelling) == 0)
        at++;
    if (at == text->length || field_is(text, at, spelling, spelling->null))
        return;
    if (text->data[at] == '\\')
    {
        const char *letter = strchr(letters, text->data[at + 1]);

        (void) snprintf(
            escapes, sizeof(escapes), "\\%03o",
            (unsigned char) (letter != NULL ? controls[letter - letters] : text->data[at + 1]));
        count = 2;
    }
    else
        do
            (void) snprintf(escapes + strlen(escapes), sizeof("\\377"), "\\%03o",
                            (unsigned char) text->data[at + count++]);
        while (count < 4 && (text->data[at + count] & 0xC0) == 0x80);
    splice(text, at, count, escapes);
}

void
haul_guard_start(const haul_dump *dump, haul_buffer *start, bool is_whole)
{
    bool csv = dump->format == &haul_csv_format;
    syntax spelling = {*haul_option_value(&dump->setup, "delimiter", csv ? "," : "\t"),
                       haul_option_value(&dump->setup, "null", csv ? "" : "\\N")};

    if (csv)
        guard_csv(dump, start, &spelling);
    else if (dump->format == &haul_text_format && start->length > 0 &&
             (starts_like_signature(start, &spelling) ||
              could_pass_for_csv(dump, start, &spelling, is_whole)))
        escape_first(start, &spelling);
}
