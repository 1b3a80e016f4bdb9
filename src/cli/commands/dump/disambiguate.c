/*
 * disambiguate.c: spells the fields that could mislead a load in a way that cannot.
 *
 * A load judges a file by its start, and a value there may look like a byte-order mark, another
 * format's signature or another way of quoting.  Such a field is then spelled in a second way that
 * means the same to COPY: in quotes, or with an octal escape.  Any other file is as COPY writes it.
 */
#include "cli/commands/dump/disambiguate.h"

#include "core/format/builtin.h"

#include <stdio.h>
#include <strings.h>

/* A signature with a control character has it within this many bytes. */
#define SIGNATURE_BYTES 8

/* How much of the file a load is sure to look at when it detects the format. */
#define EVIDENCE_BYTES ((size_t) 64 << 10)

/* The other delimiters that a load considers. */
#define RIVAL_DELIMITERS ";\t|"

/* The file's delimiter, and how the file spells NULL. */
typedef struct syntax
{
    char delimiter;
    const char *null;
} syntax;

/* Replaces `removed` bytes at an offset of the text with a string. */
static void
splice(haul_buffer *text, size_t at, size_t removed, const char *added)
{
    size_t size = strlen(added);

    haul_need(haul_buffer_reserve(text, size));
    memmove(text->data + at + size, text->data + at + removed, text->length - at - removed);
    memcpy(text->data + at, added, size);
    text->length += size - removed;
}

/* The distance from an offset to the next delimiter or newline, without regard to quotes. */
static size_t
field_length(const haul_buffer *text, size_t at, const syntax *dialect)
{
    size_t end = at;

    while (end < text->length && text->data[end] != dialect->delimiter && text->data[end] != '\n')
        end++;
    return end - at;
}

/* Whether the field at an offset is exactly that word. */
static bool
field_is(const haul_buffer *text, size_t at, const syntax *dialect, const char *word)
{
    return field_length(text, at, dialect) == strlen(word) &&
           memcmp(text->data + at, word, strlen(word)) == 0;
}

/* Whether some field is exactly that word. */
static bool
has_field(const haul_buffer *text, const syntax *dialect, const char *word)
{
    for (size_t at = 0; at < text->length; at += field_length(text, at, dialect) + 1)
        if (field_is(text, at, dialect, word))
            return true;
    return false;
}

/*
 * Whether the first field starts like a byte-order mark, a spreadsheet's line of options, or the
 * signature of another kind of file.
 */
static bool
starts_like_signature(const haul_buffer *text, const syntax *dialect)
{
    static const char *const starts[] = {"\xEF\xBB\xBF", "sep=", "%PDF-", "BZh"};
    size_t length = field_length(text, 0, dialect);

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
csv_field_length(const haul_buffer *text, size_t at, const syntax *dialect)
{
    size_t end = at;

    while (end < text->length && text->data[end] == '"')
        end = (size_t) ((char *) memchr(text->data + end + 1, '"', text->length - end - 1) -
                        text->data) +
              1;
    return end - at + field_length(text, end, dialect);
}

/* Whether a backslash could make a load take this CSV file for the text format. */
static bool
could_pass_for_text(const haul_dump_encoder *encoder, const syntax *dialect)
{
    const char *named = encoder->format_of_name;

    if (encoder->format_was_given ||
        (dialect->delimiter != '\t' && encoder->setup.column_count > 1))
        return false;
    return named == NULL ||
           (strcmp(named, "tsv") == 0 && haul_find_option(&encoder->setup, "header") == NULL);
}

/* Whether splitting at `byte` would give most of the first lines one field for each column. */
static bool
splits_alike(const haul_dump_encoder *encoder, const haul_buffer *text, char byte)
{
    size_t lines = 0, alike = 0, count = 0;

    for (size_t at = 0; at < haul_min(text->length, EVIDENCE_BYTES); at++)
        if (text->data[at] == '\n')
        {
            lines++;
            alike += count + 1 == encoder->setup.column_count;
            count = 0;
        }
        else
            count += text->data[at] == byte;
    return 2 * alike > lines;
}

/*
 * Puts the fields of a CSV file that could mislead in quotes.  An apostrophe, a backslash or a
 * rival delimiter cannot mislead once some field is in quotes, but \N can until it is in quotes
 * itself.
 */
static void
quote_misleading_fields(const haul_dump_encoder *encoder, haul_buffer *text, const syntax *dialect)
{
    bool minds_backslashes = could_pass_for_text(encoder, dialect);
    bool has_quotes = false;
    char rivals[sizeof(RIVAL_DELIMITERS)] = "";

    /* The rivals are the delimiters that a load could prefer, unless a header settles that. */
    if (dialect->delimiter == ',' && encoder->setup.column_count > 1 &&
        haul_find_option(&encoder->setup, "header") == NULL)
        for (const char *rival = RIVAL_DELIMITERS; *rival != '\0'; rival++)
            if (splits_alike(encoder, text, *rival))
                rivals[strlen(rivals)] = *rival;

    for (size_t at = 0; at < text->length; at += csv_field_length(text, at, dialect) + 1)
    {
        size_t length = field_length(text, at, dialect);
        bool misleads = at == 0 && starts_like_signature(text, dialect);

        has_quotes |= text->data[at] == '"';
        if (length == 0 || text->data[at] == '"' || field_is(text, at, dialect, dialect->null))
            continue;

        /* The apostrophes of --escape-formulas are there to be seen. */
        misleads |= !has_quotes && text->data[at] == '\'' && !encoder->escape_formulas;
        misleads |=
            !has_quotes && minds_backslashes && memchr(text->data + at, '\\', length) != NULL;
        for (const char *rival = rivals; *rival != '\0' && !has_quotes; rival++)
            misleads |= memchr(text->data + at, *rival, length) != NULL;
        if (minds_backslashes &&
            (field_is(text, at, dialect, "\\N") || field_is(text, at, dialect, "\\.")))
        {
            misleads = true;
            minds_backslashes = false;
        }
        if (!misleads)
            continue;
        splice(text, at + length, 0, "\"");
        splice(text, at, 0, "\"");
        has_quotes = true;
    }
}

/*
 * Whether a file in the text format could pass for CSV, and would give other values if it were read
 * as CSV.  A header or another delimiter suggests CSV, and only \N in a file without quotes speaks
 * clearly against it.
 */
static bool
could_pass_for_csv(const haul_dump_encoder *encoder, const haul_buffer *text, const syntax *dialect,
                   bool is_whole)
{
    haul_buffer evidence = {text->data, haul_min(text->length, EVIDENCE_BYTES)};
    bool has_quotes = memchr(text->data, '"', text->length) != NULL ||
                      memchr(text->data, '\'', text->length) != NULL;

    if (encoder->format_was_given || (has_field(&evidence, dialect, "\\N") && !has_quotes) ||
        (dialect->delimiter == '\t' && haul_find_option(&encoder->setup, "header") == NULL))
        return false;
    return !is_whole || has_quotes || memchr(text->data, '\\', text->length) != NULL ||
           has_field(text, dialect, "");
}

/*
 * Writes the first character of the first field that has one as octal escapes, which no CSV file
 * would start with.  All the character's bytes, up to 4, are escaped, so that the file stays UTF-8.
 */
static void
escape_first(haul_buffer *text, const syntax *dialect)
{
    static const char letters[] = "bfnrtv", controls[] = "\b\f\n\r\t\v";
    char escapes[4 * sizeof("\\377")] = "";
    size_t at = 0;
    size_t count = 0;

    while (at < text->length && field_length(text, at, dialect) == 0)
        at++;
    if (at == text->length || field_is(text, at, dialect, dialect->null))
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
haul_disambiguate_start(const haul_dump_encoder *encoder, haul_buffer *start, bool is_whole)
{
    bool csv = encoder->format == &haul_csv_format;
    syntax dialect = {*haul_option_value(&encoder->setup, "delimiter", csv ? "," : "\t"),
                      haul_option_value(&encoder->setup, "null", csv ? "" : "\\N")};

    if (csv)
        quote_misleading_fields(encoder, start, &dialect);
    else if (encoder->format == &haul_text_format && start->length > 0 &&
             (starts_like_signature(start, &dialect) ||
              could_pass_for_csv(encoder, start, &dialect, is_whole)))
        escape_first(start, &dialect);
}
