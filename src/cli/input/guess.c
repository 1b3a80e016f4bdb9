/*
 * guess.c: the warnings about what was decided on weak evidence.
 *
 * A guess about the whole file is worded when it is made.  A guess about a row is made on any
 * thread, and perhaps more than once, so it only sets a bit.
 */
#include "cli/detect/findings.h"

#include "cli/common/message.h"

#include <stdarg.h>
#include <stdio.h>

static const struct
{
    const char *message;
    const char *hint;
} row_guesses[HAUL_GUESS_COUNT] = {
    [HAUL_GUESS_NULL_ROW] = {"rows of bare delimiters are taken for rows of NULLs",
                             "Pass --blank-rows skip to leave them out, or keep if they are data."},
    [HAUL_GUESS_BLANK_ROW] = {"rows that hold no value are left out, but could be rows of NULLs",
                              "Pass --blank-rows keep if they are data, or skip if they are not."},
    [HAUL_GUESS_LAST_ROW] = {"the last row is taken for data, but looks like a footer",
                             HAUL_LAST_ROW_HINT},
    [HAUL_GUESS_HEADER_AGAIN] = {"a row that repeats the header is taken for data",
                                 "If files were joined, pass each as a file of its own. If the "
                                 "row is data, pass --strict --header."},
    [HAUL_GUESS_JOINED_LINES] = {"quotes join lines into one row, though each could be a row",
                                 HAUL_QUOTE_HINT},
    [HAUL_GUESS_NEEDLESS_QUOTES] = {"quotes around a value are dropped, but could be part of it",
                                    HAUL_QUOTE_HINT},
    [HAUL_GUESS_BACKSLASH_N] = {"\\N is taken for text, but could stand for NULL",
                                "Pass --null '\\N' if it does, or --null '' if it is text."},
    [HAUL_GUESS_BACKSLASHES] = {"backslashes are kept, but could be COPY's escapes",
                                "Pass --format text if they are, or --format tsv."},
    [HAUL_GUESS_ESCAPED_NUL] = {"\\0 is kept as two characters, but could be MySQL's NUL byte",
                                "No value can hold that byte. Pass --escape '\\' to keep \\0."}};

void
haul_guess(haul_findings *found, const char *hint, const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    haul_pool_push(&found->pool, &found->guesses, &found->guess_count,
                   haul_pool_format(&found->pool, "%s\nhint: %s", text, hint));
}

void
haul_input_warn(const haul_input *input)
{
    haul_findings *found = input->findings;
    unsigned fresh = found->row_guesses & ~found->row_guesses_told;

    if (found->charset.guessed && !found->charset_told)
        haul_warning("%s: the file is not UTF-8, and is taken for %s\n"
                     "hint: Name its encoding with --encoding.",
                     input->name, haul_charset_name(&found->charset));
    found->charset_told = found->charset.guessed;
    for (; found->guesses_told < found->guess_count; found->guesses_told++)
        haul_warning("%s: %s", input->name, found->guesses[found->guesses_told]);
    for (size_t i = 0; i < HAUL_GUESS_COUNT; i++)
        if (fresh >> i & 1)
            haul_warning("%s: %s\nhint: %s", input->name, row_guesses[i].message,
                         row_guesses[i].hint);
    found->row_guesses_told |= fresh;
}
