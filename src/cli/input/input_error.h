/*
 * input_error.h: reports what is wrong with a file or with one of its rows, and quotes values for
 * that.
 */
#ifndef HAUL_INPUT_INPUT_ERROR_H
#define HAUL_INPUT_INPUT_ERROR_H

#include "cli/common/text.h"

/* Hints and phrases that both detection and the reading of rows use. */
#define HAUL_EITHER_MARK "could have a decimal mark or a thousands separator"
#define HAUL_DECIMAL_HINT "Name the decimal mark with --decimal point or --decimal comma."
#define HAUL_ORDER_HINT "Name the order with --date-format: DMY, MDY or YMD."
#define HAUL_HEADER_HINT "Pass --header or --no-header."
#define HAUL_QUOTE_HINT "Pass --quote none if quotes are ordinary characters, or else --quote '\"'."
#define HAUL_PAD_HINT "Pass --pad-short-rows to load NULL for the fields that a row lacks."
#define HAUL_FOOTER_HINT "If this is a note under the last row, leave it out with --skip-footer."
#define HAUL_LAST_ROW_HINT "Pass --skip-footer 1 to leave it out, or --skip-footer 0 if it is data."

/*
 * Throws "FILE, line N: message" and the hint, with the exit status that suits the kind.  A line of
 * 0 and a hint of "" are left out.  HAUL_ERROR_OPTION is a fault in the command line.
 */
_Noreturn void haul_input_throw(const char *file, haul_error_kind kind, uint64_t line,
                                const char *hint, const char *format, ...) haul_printf(5);

/* As haul_input_throw(), with the kind, message and hint of a source's or a format's error. */
_Noreturn void haul_input_throw_error(const char *file, uint64_t line, const haul_error *error);

/* Describes a bad row in *error, and returns false.  Any thread. */
bool haul_fail_row(haul_error *error, const char *hint, const char *format, ...) haul_printf(3);

/* The longest prefix of at most limit bytes that does not end inside a UTF-8 character. */
size_t haul_clip(const char *data, size_t length, size_t limit);

typedef struct haul_excerpt
{
    char text[64];
} haul_excerpt;

/* The start of a value, safe to print: control characters become "?".  Any thread. */
haul_excerpt haul_excerpt_of(const char *data, size_t length);

#endif
