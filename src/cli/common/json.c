/*
 * json.c: the JSON of summaries.  It allocates nothing, as errors of any kind pass through it.
 */
#include "cli/common/json.h"

#include "cli/common/message.h"

#include <inttypes.h>

/* The length of the character outside ASCII that text starts with, or 0 if it is malformed. */
static size_t
character_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *) text;
    size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t code = bytes[0] & (0xFFU >> length);

    for (size_t i = 1; i < length; i++)
    {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3F);
    }
    if (bytes[0] < 0xC0 || code < smallest[length] || code > 0x10FFFF || code >> 11 == 0xD800 >> 11)
        return 0;
    return length;
}

static void
write_string(FILE *to, const char *text)
{
    (void) fputc('"', to);
    while (*text != '\0')
    {
        unsigned char byte = (unsigned char) *text;
        size_t length = byte < 0x80 ? 1 : character_length(text);

        if (length == 0)
            (void) fputs("\\ufffd", to);
        else if (byte == '"' || byte == '\\' || byte == '\n')
            (void) fprintf(to, "\\%c", byte == '\n' ? 'n' : byte);
        else if (byte < ' ')
            (void) fprintf(to, "\\u%04x", byte);
        else
            (void) fwrite(text, 1, length, to);
        text += haul_max(length, 1);
    }
    (void) fputc('"', to);
}

static void
write_key(haul_json *json, const char *key)
{
    if (json->needs_comma)
        (void) fputs(", ", json->to);
    json->needs_comma = true;
    if (key != NULL)
    {
        write_string(json->to, key);
        (void) fputs(": ", json->to);
    }
}

haul_json
haul_json_begin(FILE *to)
{
    haul_json json = {.to = to};

    haul_json_open(&json, NULL, '{');
    return json;
}

static void
write_warnings(haul_json *json)
{
    size_t listed = 0;
    char rest[64];

    haul_json_open(json, "warnings", '[');
    while (haul_warning_text(listed) != NULL)
        haul_json_string(json, NULL, haul_warning_text(listed++));
    if (haul_warning_count() > listed)
    {
        (void) snprintf(rest, sizeof(rest), "and %" PRIu64 " more", haul_warning_count() - listed);
        haul_json_string(json, NULL, rest);
    }
    haul_json_close(json, ']');
}

void
haul_json_end(haul_json *json)
{
    write_warnings(json);
    (void) fputs("}\n", json->to);
}

void
haul_json_open(haul_json *json, const char *key, char bracket)
{
    write_key(json, key);
    (void) fputc(bracket, json->to);
    json->needs_comma = false;
}

void
haul_json_close(haul_json *json, char bracket)
{
    (void) fputc(bracket, json->to);
    json->needs_comma = true;
}

void
haul_json_string(haul_json *json, const char *key, const char *value)
{
    write_key(json, key);
    if (value == NULL)
        (void) fputs("null", json->to);
    else
        write_string(json->to, value);
}

void
haul_json_integer(haul_json *json, const char *key, int64_t value)
{
    write_key(json, key);
    (void) fprintf(json->to, "%" PRId64, value);
}

void
haul_json_real(haul_json *json, const char *key, double value)
{
    write_key(json, key);
    (void) fprintf(json->to, "%.3f", value);
}

void
haul_json_bool(haul_json *json, const char *key, bool value)
{
    write_key(json, key);
    (void) fputs(value ? "true" : "false", json->to);
}
