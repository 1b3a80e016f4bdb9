/*
 * input_error.h: fills in a haul_problem, and quotes values for it.
 */
#ifndef HAUL_INPUT_INPUT_ERROR_H
#define HAUL_INPUT_INPUT_ERROR_H

#include "cli/detect/sniff.h"

/* These return false.  A refusal clears the hint, so haul_advise() comes second. */
bool haul_refuse(haul_problem *problem, haul_error_kind kind, uint64_t line, const char *format,
                 ...) __attribute__((format(printf, 4, 5)));
bool haul_advise(haul_problem *problem, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool haul_refuse_for(haul_problem *problem, const haul_error *error, uint64_t line);

/* The longest prefix of at most limit bytes that does not end inside a UTF-8 character. */
size_t haul_clip(const char *data, size_t length, size_t limit);

/* The start of a value, safe to print.  Any thread. */
typedef struct haul_excerpt
{
    char text[64];
} haul_excerpt;

haul_excerpt haul_excerpt_of(const char *data, size_t length);

#endif
