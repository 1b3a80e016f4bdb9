/*
 * added_columns.c: parses --set, lowers names, and types the values of KEY=VALUE folders.
 */
#include "cli/schema/added_columns.h"

#include "cli/common/flags.h"
#include "cli/detect/steps.h"
#include "cli/input/name_index.h"
#include "support/calendar.h"

const char *
haul_take_quoted_name(haul_arena *arena, const char **text)
{
    char *name = haul_arena_array(arena, strlen(*text), 1);
    size_t length = 0;

    for (const char *at = *text + 1; *at != '\0'; at++)
    {
        if (*at == '"' && *++at != '"')
        {
            *text = at;
            return name;
        }
        name[length++] = *at;
    }
    return NULL;
}

static haul_assignment
parse_assignment(haul_arena *arena, const char *given)
{
    const char *at = given + strspn(given, " ");
    const char *column;

    if (*at == '"')
        column = haul_take_quoted_name(arena, &at);
    else
    {
        at += strcspn(at, "=");
        column = haul_trim_name(arena, given, (size_t) (at - given));
    }
    at += strspn(at, " ");
    if (column == NULL || *column == '\0' || *at != '=' || at[1 + strspn(at + 1, " ")] == '\0')
        haul_throw_usage("--set takes COLUMN=SQL, not \"%s\"", given);

    /* The line end closes any comment that the expression ends with. */
    return (haul_assignment){column, haul_arena_format(arena, "(%s\n)", at + 1)};
}

haul_assignments
haul_parse_assignments(haul_arena *arena, const haul_file_options *options)
{
    haul_assignment *items = haul_arena_array(arena, options->set_count, sizeof(*items));

    for (size_t i = 0; i < options->set_count; i++)
    {
        items[i] = parse_assignment(arena, options->sets[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(items[earlier].column, items[i].column) == 0)
                haul_throw_usage("--set names column \"%s\" twice", items[i].column);
    }
    return (haul_assignments){items, options->set_count};
}

void
haul_lower_names(haul_arena *arena, const char **names, size_t count, haul_strings *notes)
{
    const char **lowered = haul_arena_array(arena, count, sizeof(char *));
    const char **valid;

    for (size_t i = 0; i < count; i++)
        lowered[i] = haul_lower_name(arena, names[i]);
    valid = haul_valid_names(arena, lowered, count);
    for (size_t i = 0; i < count; i++)
    {
        bool is_taken = strcmp(valid[i], lowered[i]) != 0; /* perhaps by a system column */

        for (size_t other = 0; other < count; other++)
            is_taken |= other != i && strcmp(lowered[other], lowered[i]) == 0;
        if (!is_taken)
            names[i] = lowered[i];
        else if (strcmp(names[i], lowered[i]) != 0)
            haul_arena_push(arena, notes,
                            "column \"%s\" keeps its capitals, since \"%s\" would not "
                            "name it alone",
                            names[i], lowered[i]);
    }
}

/* Whether a value starts with a date in ISO form. */
static bool
has_iso_date(haul_cell value)
{
    return value.length >= HAUL_ISO_DATE_BYTES && haul_read_date(value.data, &(int32_t){0});
}

/* A folder's value is not normalized, so it has a type only if the server reads it as written. */
haul_field_stats
haul_folder_value_stats(const char *file, const char *value)
{
    static const haul_file_options defaults;
    haul_arena arena = {0};
    haul_cell cell = {.data = haul_arena_text(&arena, value, strlen(value)),
                      .length = (uint32_t) strlen(value)};
    haul_field_stats stats = {.type = HAUL_INFERRED_TEXT,
                              .widening = {file, 0, haul_excerpt_of(cell.data, cell.length)}};
    unsigned evidence = 0;
    bool is_plain;

    if (cell.length > 0 && haul_trimmed(cell).length == cell.length)
        stats.type = haul_classify_value(cell, &defaults, &evidence);
    if (stats.type <= HAUL_INFERRED_NUMERIC)
        is_plain = value[strspn(value, "-0123456789.")] == '\0' &&
                   strchr(value, '.') == strrchr(value, '.');
    else if (stats.type <= HAUL_INFERRED_TIMESTAMPTZ)
        is_plain = has_iso_date(cell);
    else
        is_plain = cell.length > 1; /* a lone f or t may stand for anything */
    if (!is_plain)
        stats.type = HAUL_INFERRED_TEXT;
    haul_arena_free(&arena);
    return stats;
}
