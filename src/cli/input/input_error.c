/*
 * input_error.c: the wording of what is wrong with a file, an option or a row.
 */
#include "cli/input/input_error.h"

#include "support/utf8.h"

#include <inttypes.h>
#include <stdio.h>

/* A message and a hint are each cut to this size, since they may list a file's names. */
#define TEXT_BYTES 1024

void
haul_input_throw(const char *file, haul_error_kind kind, uint64_t line, const char *hint,
                 const char *format, ...)
{
    char message[TEXT_BYTES];
    char place[32] = "";
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    if (line > 0)
        (void) snprintf(place, sizeof(place), ", line %" PRIu64, line);
    haul_throw(haul_exit_for(kind), "%s%s: %s%s%.*s", file, place, message,
               *hint != '\0' ? "\nhint: " : "", TEXT_BYTES - 1, hint);
}

void
haul_input_throw_error(const char *file, uint64_t line, const haul_error *error)
{
    bool has_cause = error->system_errno != 0;

    haul_input_throw(file, error->kind, line, error->hint, "%s%s%s", error->message,
                     has_cause ? ": " : "", has_cause ? strerror(error->system_errno) : "");
}

bool
haul_fail_row(haul_error *error, const char *hint, const char *format, ...)
{
    va_list arguments;

    error->kind = HAUL_ERROR_DATA;
    error->system_errno = 0;
    va_start(arguments, format);
    (void) vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
    (void) snprintf(error->hint, sizeof(error->hint), "%s", hint);
    return false;
}

size_t
haul_clip(const char *data, size_t length, size_t limit)
{
    if (length <= limit)
        return length;
    while (limit > 0 && haul_utf8_is_continuation(data[limit]))
        limit--;
    return limit;
}

haul_excerpt
haul_excerpt_of(const char *data, size_t length)
{
    haul_excerpt excerpt = {{0}};
    size_t kept = haul_clip(data, length, sizeof(excerpt.text) - sizeof("..."));

    for (size_t i = 0; i < kept; i++)
    {
        excerpt.text[i] = data[i];
        if ((unsigned char) data[i] < ' ' || data[i] == 0x7F)
            excerpt.text[i] = '?';
    }
    if (kept < length)
        memcpy(excerpt.text + kept, "...", sizeof("..."));
    return excerpt;
}
