/*
 * file_profile.c: the warnings about a profile's guesses, and about unmatched columns and fields.
 *
 * A guess about the whole file is worded when it is made.  A guess about a row is made on any
 * thread, and perhaps more than once, so it only sets a bit, and is worded here.
 */
#include "cli/input/file_profile.h"

#include "cli/input/input_error.h"
#include "cli/input/name_index.h"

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

const char *
haul_format_label(const haul_file_profile *profile)
{
    if (profile->json_shape == HAUL_JSON_ARRAY)
        return "json";
    if (profile->sheet != NULL)
        return profile->unpacker->name;
    return profile->dialect.csv && profile->dialect.delimiter == '\t' ? "tsv"
                                                                      : profile->format->name;
}

void
haul_warn_of_guesses(const haul_file_profile *profile, const char *charset, haul_strings guesses,
                     unsigned rows)
{
    if (charset != NULL)
        haul_warning("%s: the file is not UTF-8, and is taken for %s\n"
                     "hint: Name its encoding with --encoding.",
                     profile->name, charset);
    for (size_t i = 0; i < guesses.count; i++)
        haul_warning("%s: %s", profile->name, guesses.items[i]);
    for (size_t i = 0; i < HAUL_GUESS_COUNT; i++)
        if (rows >> i & 1)
            haul_warning("%s: %s\nhint: %s", profile->name, row_guesses[i].message,
                         row_guesses[i].hint);
}

void
haul_profile_warn(const haul_file_profile *profile)
{
    haul_warn_of_guesses(profile, profile->charset.guessed ? profile->charset.name : NULL,
                         profile->guesses, profile->row_guesses);
}

void
haul_warn_unfilled(const haul_file_profile *profile, const haul_column_list *target, bool *filled)
{
    haul_arena arena = {0};
    haul_name_index table = haul_index_target(&arena, target);
    haul_strings missing = {0};

    for (size_t i = 0; i < profile->mapping_count; i++)
    {
        int column = haul_look_up(&table, profile->mappings[i].field, /* loosely = */ true);

        if (column != HAUL_NO_COLUMN)
            filled[column] = true;
    }
    for (size_t column = 0; column < table.count; column++)
    {
        filled[column] |=
            profile->maps_all_fields || (target->supplied != NULL && target->supplied[column]);
        if (!filled[column] && (target->numbered == NULL || !target->numbered[column]))
            haul_arena_push(&arena, &missing, "\"%s\"", table.names[column]);
    }
    if (missing.count > 0)
        haul_warning("%s: column%s %s %s%s\n"
                     "hint: If that is meant, list the fields to load with --columns.",
                     profile->name, haul_plural(missing.count),
                     haul_list_names("", missing.items, missing.count, "").text,
                     missing.count == 1 ? "is not in the file, and gets its default"
                                        : "are not in the file, and get their defaults",
                     target->key != NULL ? " in new rows" : "");
    haul_arena_free(&arena);
}

void
haul_warn_dropped(const haul_file_profile *profile, const char *const *names, size_t count)
{
    haul_arena arena = {0};
    const char **quoted = haul_arena_array(&arena, count, sizeof(char *));

    for (size_t i = 0; i < count; i++)
        quoted[i] =
            haul_arena_format(&arena, "\"%s\"", haul_excerpt_of(names[i], strlen(names[i])).text);
    if (count > 0 && profile->options->ignores_extra == HAUL_YES)
        haul_notice("%s: %s %s ignored, because no column takes %s", profile->name,
                    haul_list_names("", quoted, count, "").text, count == 1 ? "is" : "are",
                    count == 1 ? "it" : "them");
    else if (count > 0)
        haul_warning("%s: %s %s left out, because no column takes %s\n"
                     "hint: Rename or skip fields with --columns.",
                     profile->name, haul_list_names("", quoted, count, "").text,
                     count == 1 ? "is" : "are", count == 1 ? "it" : "them");
    haul_arena_free(&arena);
}
