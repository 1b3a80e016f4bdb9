/*
 * input_error.c: the wording of what is wrong with a file or an option.
 */
#include "cli/input/input_error.h"

#include "cli/common/message.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

bool
haul_refuse(haul_problem *problem, haul_error_kind kind, uint64_t line, const char *format, ...)
{
    va_list arguments;

    problem->kind = kind;
    problem->line = line;
    problem->hint[0] = '\0';
    va_start(arguments, format);
    (void) vsnprintf(problem->message, sizeof(problem->message), format, arguments);
    va_end(arguments);
    return false;
}

bool
haul_advise(haul_problem *problem, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(problem->hint, sizeof(problem->hint), format, arguments);
    va_end(arguments);
    return false;
}

bool
haul_refuse_for(haul_problem *problem, const haul_error *error, uint64_t line)
{
    if (error->system_errno != 0)
        haul_refuse(problem, error->kind, line, "%s: %s", error->message,
                    strerror(error->system_errno));
    else
        haul_refuse(problem, error->kind, line, "%s", error->message);
    return haul_advise(problem, "%s", error->hint);
}

void
haul_problem_die(const haul_problem *problem)
{
    char line[32] = "";

    if (problem->line > 0)
        (void) snprintf(line, sizeof(line), ", line %" PRIu64, problem->line);
    haul_die(haul_exit_for(problem->kind), "%s%s: %s%s%s", problem->file, line, problem->message,
             problem->hint[0] != '\0' ? "\nhint: " : "", problem->hint);
}

size_t
haul_clip(const char *data, size_t length, size_t limit)
{
    if (length <= limit)
        return length;
    while (limit > 0 && ((unsigned char) data[limit] & 0xC0) == 0x80)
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
