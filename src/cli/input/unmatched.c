/*
 * unmatched.c: the wording of the warnings about unmatched columns and fields.
 */
#include "cli/input/unmatched.h"

#include "cli/input/input_error.h"
#include "cli/input/name_index.h"

void
haul_warn_unfilled(const haul_file_profile *profile, const haul_column_list *target, bool *filled)
{
    haul_arena arena = {0};
    haul_name_index table = haul_index_target(&arena, target);
    haul_strings missing = {0};

    for (size_t i = 0; i < profile->mapping_count; i++)
    {
        int column = haul_look_up(&table, profile->mappings[i].field, true);

        if (column != HAUL_NO_COLUMN)
            filled[column] = true;
    }
    for (size_t column = 0; column < table.count; column++)
    {
        filled[column] |= profile->maps_all_fields;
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
    if (count > 0)
        haul_warning("%s: %s %s left out, because no column takes %s\n"
                     "hint: Rename or skip fields with --columns.",
                     profile->name, haul_list_names("", quoted, count, "").text,
                     count == 1 ? "is" : "are", count == 1 ? "it" : "them");
    haul_arena_free(&arena);
}
