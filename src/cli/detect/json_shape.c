/*
 * json_shape.c: tells JSON Lines from a JSON array, and from an object that wraps an array.
 *
 * All are read by the jsonl format, once input/json_rows.c has put each row on a line.  An object
 * on a single line is also one row of JSON Lines, so an array within that is loaded in its place
 * only if the options ask for it.
 */
#include "cli/detect/steps.h"

#include "cli/input/file_name.h"
#include "cli/input/json_rows.h"
#include "core/io/suffix.h"

#include <stdlib.h>

#define ARRAY_OPTION "array="
#define JSON_SPACE " \t\r\n"

/* What is known of a file that may be JSON. */
typedef struct json_clues
{
    char *text;       /* its start as a string, from the first byte that is not white space */
    bool is_whole;    /* the file ends there */
    bool says_json;   /* by --format json */
    bool says_lines;  /* by --format or its name */
    bool named_json;  /* .json */
    bool whole_lines; /* --format-option whole_line */
} json_clues;

/* The detector's start without its byte-order mark and NULs, so that UTF-16 looks like ASCII. */
static char *
plain_start(const haul_buffer *start)
{
    char *text = haul_alloc(start->length + 1, 1);
    size_t length = 0;

    for (size_t at = 0; at < start->length; at++)
        if (start->data[at] != '\0' &&
            (length > 0 || strchr("\xEF\xBB\xBF\xFE\xFF" JSON_SPACE, start->data[at]) == NULL))
            text[length++] = start->data[at];
    return text;
}

/* Whether a text starts with these bytes, among white space.  Returns what follows, or NULL. */
static const char *
after_tokens(const char *text, const char *tokens)
{
    for (; *tokens != '\0'; tokens++)
    {
        text += strspn(text, JSON_SPACE);
        if (*text++ != *tokens)
            return NULL;
    }
    return text + strspn(text, JSON_SPACE);
}

/* Whether the file is one array, and not lines that happen to start with a bracket. */
static bool
is_array(const json_clues *clues)
{
    const char *after_empty = after_tokens(clues->text, "[]");

    if (clues->says_json)
        return clues->text[0] == '[';
    if (clues->says_lines && clues->whole_lines)
        return false;
    return after_tokens(clues->text, clues->named_json ? "[{" : "[{\"") != NULL ||
           (after_empty != NULL && *after_empty == '\0' && clues->is_whole);
}

/* Whether an array of objects starts on the second line, below something else. */
static bool
has_preface(const char *text)
{
    return text[0] != '\0' && strchr("`/#", text[0]) != NULL &&
           after_tokens(text + strcspn(text, "\r\n"), "[{\"") != NULL;
}

/* Whether the lines that start the text are objects, and end in a bare CR. */
static bool
has_cr_ends(const char *text)
{
    const char *end = strpbrk(text, "\r\n");

    return end != NULL && end[0] == '\r' && end[1] != '\n' && after_tokens(end, "{") != NULL &&
           memchr(text, '}', (size_t) (end - text)) != NULL && end[-1] != ',' && end[-1] != '[' &&
           end[-1] != ':';
}

/* Whether the first line leaves its object open: it ends where JSON needs more, or no } ends it. */
static bool
spans_lines(const char *text)
{
    const char *end = strpbrk(text, "\r\n");
    const char *last = end;

    while (last != NULL && strchr(" \t", *--last) != NULL)
        continue;
    return last != NULL && (strchr("{[,:", *last) != NULL || after_tokens(end, ",") != NULL);
}

/* Whether a text has GeoJSON's types.  Where keys are sorted, the collection's type comes last. */
static bool
is_geojson(const char *text)
{
    return strstr(text, "\"FeatureCollection\"") != NULL || strstr(text, "\"Feature\"") != NULL;
}

/* Whether --columns asks for what a GeoJSON feature has, and a collection of them has not. */
static bool
names_feature_parts(const char *columns)
{
    return columns != NULL && strstr(columns, "features") == NULL &&
           (strstr(columns, "properties") != NULL || strstr(columns, "geometry") != NULL);
}

/* Takes the array that an object wraps for the rows, or says how to, if the file is that object. */
static void
judge_object(haul_file_profile *profile, const json_clues *clues)
{
    const char *text = clues->text;
    const char *rest = text + strcspn(text, "\r\n");
    bool is_spread = spans_lines(text);
    char path[HAUL_JSON_PATH_BYTES];
    bool wraps = haul_json_find_array(text, strlen(text), path);
    const char *hint;

    if (wraps && strcmp(path, "features") == 0 && is_geojson(text) &&
        (is_spread || clues->says_json || names_feature_parts(profile->options->columns)))
    {
        profile->json_shape = HAUL_JSON_ARRAY;
        profile->array_path = "features";
        return;
    }
    hint = wraps ? haul_arena_format(&profile->arena,
                                     "To load the objects in \"%s\" as rows, pass --format-option "
                                     "'" ARRAY_OPTION "%s'.",
                                     path, path)
                 : "Put the objects in an array, or each on a line as jq -c does. If a key holds "
                   "the rows, pass --format-option " ARRAY_OPTION "KEY.";

    /* If the second line starts an object too, these are JSON Lines of which the first is bad. */
    if (is_spread && (wraps || strncmp(rest + strspn(rest, "\r\n"), "{\"", 2) != 0))
        haul_refuse_file(profile, 0, hint, "this is a JSON object of several lines, not an array");
    if (wraps && !clues->whole_lines && rest[strspn(rest, JSON_SPACE)] == '\0')
        haul_notice("%s: the file is one JSON object, and is taken for one row\n"
                    "hint: %s",
                    profile->name, hint);
}

/* Takes --format-option array out of the profile's options, and returns its value or NULL. */
static const char *
take_array_option(haul_file_profile *profile)
{
    const haul_file_options *given = profile->options;

    for (size_t i = 0; i < given->format_option_count; i++)
        if (strncmp(given->format_options[i], ARRAY_OPTION, strlen(ARRAY_OPTION)) == 0)
        {
            haul_file_options *options = haul_arena_array(&profile->arena, 1, sizeof(*options));

            *options = *given;
            memmove(options->format_options + i, options->format_options + i + 1,
                    (--options->format_option_count - i) * sizeof(char *));
            profile->options = options;
            return given->format_options[i] + strlen(ARRAY_OPTION);
        }
    return NULL;
}

/* Gathers the clues, but for the text.  `name` is as for haul_find_json_shape(). */
static json_clues
gather_clues(const haul_detector *detector, const char *path, const char *name)
{
    const haul_file_options *options = detector->profile->options;
    const char *said = options->format != NULL ? options->format : haul_format_of_name(path);
    json_clues clues = {.is_whole = detector->start_is_whole};
    size_t stem;

    (void) haul_compression_of_path(path, &stem);
    clues.says_json = options->format != NULL && name != NULL && strcmp(name, "json") == 0;
    clues.says_lines = said != NULL && strcmp(said, "jsonl") == 0;
    clues.named_json = haul_has_suffix(path, stem, ".json");
    for (size_t i = 0; i < options->format_option_count; i++)
        clues.whole_lines |= strncmp(options->format_options[i], "whole_line", 10) == 0;
    return clues;
}

const char *
haul_find_json_shape(haul_detector *detector, const char *path, const char *name)
{
    haul_file_profile *profile = detector->profile;
    const haul_file_options *options = profile->options;
    bool is_json = name != NULL && haul_choice_position("json|jsonl", name) > 0;
    const char *array_path;
    json_clues clues;

    /* Under a name such as .csv, or with a dialect given, each line may be one JSON value. */
    if (!is_json &&
        (name != NULL || options->delimiter != '\0' || options->no_quote || options->strict))
        return name;
    clues = gather_clues(detector, path, name);
    array_path = take_array_option(profile);

    /* A file of rejects has a row on each line, whatever its input was. */
    if (detector->recalled_rules != NULL && !is_json)
        return name;
    clues.text = plain_start(&detector->start);
    haul_resource_remember(clues.text, free);
    if (after_tokens(clues.text, "{\"") != NULL && array_path == NULL && has_cr_ends(clues.text))
    {
        profile->json_shape = HAUL_JSON_CR_LINES;
        profile->newline = "\r";
    }
    else if (detector->recalled_rules != NULL)
        profile->json_shape = HAUL_JSON_AS_IT_IS;
    else if (array_path != NULL || is_array(&clues))
    {
        profile->json_shape = HAUL_JSON_ARRAY;
        profile->array_path = clues.text[0] != '[' ? array_path : NULL;
    }
    else if (after_tokens(clues.text, "{\"") != NULL && !clues.says_lines &&
             options->skip.lines == 0)
        judge_object(profile, &clues);
    else if ((clues.says_json || clues.named_json) && has_preface(clues.text))
        haul_refuse_file(profile, 0, "JSON has no comments or Markdown fences. Remove that line.",
                         "a line that is not JSON precedes the array");
    haul_resource_forget(clues.text);
    free(clues.text);

    if (profile->json_shape == HAUL_JSON_ARRAY && options->skip.lines + options->footer.lines > 0)
        haul_refuse_option(profile, "", "--skip and --skip-footer do not apply to a JSON array");
    return is_json || profile->json_shape != HAUL_JSON_AS_IT_IS ? "jsonl" : name;
}
