/*
 * file_profile.c: what follows from a profile alone, and the warnings about its guesses.
 *
 * A guess about the whole file is worded when it is made.  A guess about a row is made on any
 * thread, and perhaps more than once, so it only sets a bit, and is worded here.
 */
#include "cli/input/file_profile.h"

#include "cli/input/input_error.h"

#include <stdlib.h>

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
haul_file_profile_free(const haul_file_profile *profile)
{
    if (profile != NULL)
        haul_arena_free((haul_arena *) &profile->arena);
    free((void *) profile);
}

const char *
haul_format_label(const haul_file_profile *profile)
{
    return profile->dialect.csv && profile->dialect.delimiter == '\t' ? "tsv"
                                                                      : profile->format->name;
}

haul_setup
haul_profile_setup(const haul_file_profile *profile)
{
    return (haul_setup){.host = profile->host,
                        .encoding = HAUL_ENCODING_UTF8,
                        .options = profile->format_options,
                        .option_count = profile->format_option_count};
}

void
haul_warn_of_charset(const haul_file_profile *profile, const char *charset)
{
    haul_warning("%s: the file is not UTF-8, and is taken for %s\n"
                 "hint: Name its encoding with --encoding.",
                 profile->name, charset);
}

void
haul_warn_of_rows(const haul_file_profile *profile, unsigned guesses)
{
    for (size_t i = 0; i < HAUL_GUESS_COUNT; i++)
        if (guesses >> i & 1)
            haul_warning("%s: %s\nhint: %s", profile->name, row_guesses[i].message,
                         row_guesses[i].hint);
}

void
haul_profile_warn(const haul_file_profile *profile)
{
    if (profile->charset.guessed)
        haul_warn_of_charset(profile, profile->charset.name);
    for (size_t i = 0; i < profile->guesses.count; i++)
        haul_warning("%s: %s", profile->name, profile->guesses.items[i]);
    haul_warn_of_rows(profile, profile->row_guesses);
}
