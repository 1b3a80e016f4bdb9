/*
 * recode.c: chooses the output's encoding, and converts and masks text for it.
 *
 * Like the server, this converts each value before it is escaped.  Converting whole lines would
 * be quicker, but wrong: some conversions turn a yen sign into a backslash.
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"

#include "core/format/builtin.h"
#include "server/copy/options.h"
#include "server/copy/to/recode.h"

/*
 * A masked byte is MASK and then the byte with its high bit set.  MASK itself stands in for NUL
 * there, which no text holds.
 */
#define MASK ((char) 0xff)

/* Returns the encoding in which the format gets its text. */
static int
encoding_for(const haul_copy_statement *statement, const CopyFormatOptions *options)
{
    if (statement->format->flags & HAUL_FORMAT_UTF8)
        return PG_UTF8;
    if (statement->format->flags & HAUL_FORMAT_TEXTUAL)
        return options->file_encoding >= 0 ? options->file_encoding : pg_get_client_encoding();

    /* The binary format holds what the send functions give, and they convert for the client. */
    return statement->builtin ? pg_get_client_encoding() : GetDatabaseEncoding();
}

haul_recoding
haul_recoding_for(const haul_copy_statement *statement, const CopyFormatOptions *options)
{
    int encoding = encoding_for(statement, options);

    if (encoding == PG_SQL_ASCII)
        encoding = GetDatabaseEncoding();
    return (haul_recoding){
        .encoding = encoding,
        .converts = encoding != GetDatabaseEncoding(),
        .masks = PG_ENCODING_IS_CLIENT_ONLY(encoding) &&
                 (statement->format->flags & HAUL_FORMAT_TEXTUAL) != 0,
    };
}

/* Returns a copy of the text in which no byte inside a character looks like ASCII. */
static const char *
mask(int encoding, const char *text)
{
    char *masked = palloc_extended(2 * strlen(text) + 1, MCXT_ALLOC_HUGE);
    char *to = masked;
    int left = 0; /* bytes of the current character */

    for (const char *from = text; *from != '\0'; from++, left--)
    {
        bool inside = left > 0;

        if (!inside)
            left = IS_HIGHBIT_SET(*from) ? pg_encoding_mblen(encoding, from) : 1;
        if (*from == MASK || (inside && !IS_HIGHBIT_SET(*from)))
        {
            *to++ = MASK;
            *to++ = (char) (*from == MASK ? HIGHBIT : *from | HIGHBIT);
        }
        else
            *to++ = *from;
    }
    *to = '\0';
    return masked;
}

const char *
haul_recode_text(const haul_recoding *recoding, const char *text)
{
    if (!recoding->converts)
        return text;
    text = pg_server_to_any(text, (int) strlen(text), recoding->encoding);
    return recoding->masks ? mask(recoding->encoding, text) : text;
}

size_t
haul_unmask(char *data, size_t length)
{
    char *to = memchr(data, MASK, length);

    if (to == NULL)
        return length;
    for (const char *from = to; from < data + length; from++)
    {
        char byte = *from;

        if (byte == MASK && from + 1 < data + length)
        {
            byte = (char) (*++from & ~HIGHBIT);
            if (byte == '\0')
                byte = MASK;
        }
        *to++ = byte;
    }
    return (size_t) (to - data);
}

/*
 * Whether a delimiter, quote or escape is a byte outside ASCII, which a mask could be taken for.
 * Only a SQL_ASCII database has such options and can write an encoding that needs masks.
 */
static bool
syntax_defeats_masks(const haul_copy_statement *statement)
{
    ListCell *cell;

    if (GetDatabaseEncoding() != PG_SQL_ASCII)
        return false;
    foreach(cell, statement->server_options)
    {
        const DefElem *option = lfirst_node(DefElem, cell);

        if (option->arg != NULL && IsA(option->arg, String) &&
            IS_HIGHBIT_SET(strVal(option->arg)[0]) && strVal(option->arg)[1] == '\0')
            return true;
    }
    return false;
}

/* Whether each character has its own counterpart, as between UTF-8 and a one-byte encoding. */
static bool
converts_one_to_one(int from, int to)
{
    if (from == to || from == PG_SQL_ASCII || to == PG_SQL_ASCII)
        return true;
    return (from == PG_UTF8 && pg_encoding_max_length(to) == 1) ||
           (to == PG_UTF8 && pg_encoding_max_length(from) == 1);
}

/* The encoding that the options ask for, before the server has checked them; -1 for a bad name. */
static int
named_encoding(const haul_copy_statement *statement)
{
    const char *name = haul_option_string(statement, "encoding");

    return name != NULL ? pg_char_to_encoding(name) : pg_get_client_encoding();
}

/* Whether the output is JSON in another encoding, which the server converts after escaping it. */
static bool
converts_json(const haul_copy_statement *statement)
{
    return statement->format == &haul_json_format && named_encoding(statement) > PG_SQL_ASCII &&
           named_encoding(statement) != GetDatabaseEncoding();
}

/*
 * Whether a value could equal CSV's NULL marker only after conversion.  The server compares the two
 * before it converts them, and the format afterwards, which differs only if two characters convert
 * to the same one.  In ASCII that happens just to the backslash and the tilde.
 */
static bool
value_may_convert_to_marker(const haul_copy_statement *statement)
{
    const char *marker = haul_option_string(statement, "null");
    int to = named_encoding(statement);

    if (statement->format != &haul_csv_format || marker == NULL || to < 0 ||
        converts_one_to_one(GetDatabaseEncoding(), to))
        return false;
    return !pg_is_ascii(marker) || strpbrk(marker, "\\~") != NULL;
}

haul_reason
haul_recoding_obstacle(const haul_copy_statement *statement)
{
    if (converts_json(statement))
        return HAUL_REASON_JSON_ENCODING;
    if (statement->extended)
        return HAUL_SERVED;
    if (syntax_defeats_masks(statement))
        return HAUL_REASON_OPTION;
    return value_may_convert_to_marker(statement) ? HAUL_REASON_NULL_MARKER : HAUL_SERVED;
}
