/*
 * json.c: the JSON of summaries and failures.  Nothing is allocated, since a lack of memory is
 * reported through this file too.
 */
#include "cli/common/json.h"

#include "support/json_string.h"
#include "support/utf8.h"

#include <stdarg.h>

/* Writes text in quotes.  Of the control characters, only a newline gets a short escape. */
static void
write_string(FILE *to, const char *text)
{
    (void) fputc('"', to);
    while (*text != '\0')
    {
        size_t length = haul_utf8_character_length(text, SIZE_MAX);
        char escape[HAUL_JSON_LONGEST_ESCAPE + 1] = "";

        if (length == 0)
            (void) fputs("\\ufffd", to);
        else if (haul_json_needs_escape(*text))
        {
            haul_json_write_escape(escape, *text, *text == '\n');
            (void) fputs(escape, to);
        }
        else
            (void) fwrite(text, 1, length, to);
        text += haul_max(length, 1);
    }
    (void) fputc('"', to);
}

/* Begins a member or an element: writes any comma, and the key unless that is NULL. */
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

/* The list has the warnings whose text was kept, and then the number of the others. */
void
haul_json_end(haul_json *json)
{
    size_t listed = 0;

    haul_json_open(json, "warnings", '[');
    while (haul_warning_texts[listed] != NULL)
        haul_json_string(json, NULL, haul_warning_texts[listed++]);
    if (haul_warning_count > listed)
        haul_json_value(json, NULL, "\"and %" PRIu64 " more\"", haul_warning_count - listed);
    (void) fputs("]}\n", json->to);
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
haul_json_value(haul_json *json, const char *key, const char *format, ...)
{
    va_list arguments;

    write_key(json, key);
    va_start(arguments, format);
    (void) vfprintf(json->to, format, arguments);
    va_end(arguments);
}
