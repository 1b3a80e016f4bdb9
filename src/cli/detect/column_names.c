/*
 * column_names.c: makes any name fit for a column, and applies --columns to the fields of a file,
 * by their names or in their order.
 */
#include "cli/detect/steps.h"

#include "cli/input/file_name.h"
#include "cli/input/name_index.h"
#include "core/format/registry.h"

/*
 * Whether a name is a system column's, or among the first `count` names, of which some may be NULL.
 */
static bool
is_taken(const char *name, const char *const *names, size_t count)
{
    static const char *const system[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", NULL};

    for (size_t i = 0; i < count; i++)
        if (names[i] != NULL && strcmp(name, names[i]) == 0)
            return true;
    return haul_names_include(system, name);
}

/* A name with a suffix, shortened so that the two fit a column's name. */
static const char *
with_suffix(haul_arena *arena, const char *name, const char *suffix)
{
    size_t kept = haul_clip(name, strlen(name), HAUL_NAME_BYTES - strlen(suffix));

    return haul_arena_format(arena, "%.*s%s", (int) kept, name, suffix);
}

const char **
haul_valid_names(haul_arena *arena, const char *const *written, size_t count)
{
    const char **wanted = haul_arena_array(arena, count, sizeof(char *));
    const char **names = haul_arena_array(arena, count, sizeof(char *));

    /* Names that are fine as they stand come first, so that no made-up name displaces one. */
    for (size_t i = 0; i < count; i++)
    {
        wanted[i] = written != NULL ? haul_trim_name(arena, written[i], strlen(written[i])) : "";
        if (wanted[i][0] != '\0' && strlen(wanted[i]) <= HAUL_NAME_BYTES &&
            !is_taken(wanted[i], names, i))
            names[i] = wanted[i];
    }
    for (size_t i = 0; i < count; i++)
    {
        const char *stem = *wanted[i] ? wanted[i] : haul_arena_format(arena, "column%zu", i + 1);
        const char *name = with_suffix(arena, stem, "");

        if (names[i] != NULL)
            continue;
        for (size_t number = 2; is_taken(name, names, count); number++)
            name = with_suffix(arena, stem, haul_arena_format(arena, "_%zu", number));
        names[i] = name;
    }
    return names;
}

/*
 * Takes a name of --columns, up to a comma or an equals sign. Double quotes hide those, as in SQL.
 */
static const char *
take_name(haul_arena *arena, const char **list, bool *quoted)
{
    char *name = haul_arena_array(arena, strlen(*list) + 1, 1);
    const char *at = *list + strspn(*list, " ");
    size_t length = 0;

    *quoted = *at == '"';
    if (*quoted)
    {
        for (at++; *at != '\0' && (*at != '"' || *++at == '"'); at++)
            name[length++] = *at;
        at += strspn(at, " ");
    }
    for (; *at != '\0' && *at != ',' && *at != '='; at++)
        name[length++] = *at;
    *list = at;
    return *quoted ? name : haul_trim_name(arena, name, length);
}

void
haul_parse_mappings(haul_file_profile *profile)
{
    const char *list = profile->options->columns;
    haul_mapping *mapping;

    if (list == NULL)
        return;
    profile->mappings = mapping =
        haul_arena_array(&profile->arena, strlen(list) + 1, sizeof(*mapping));
    do
    {
        bool quoted;

        mapping->field = mapping->column = take_name(&profile->arena, &list, &quoted);
        mapping->renames = *list == '=';
        if (mapping->renames)
        {
            list++;
            mapping->column = take_name(&profile->arena, &list, &quoted);
        }
        if (mapping->column[0] == '\0' || (!quoted && strcmp(mapping->column, "-") == 0))
            mapping->column = NULL;
        profile->maps_all_fields |= mapping->column != NULL;
        profile->mapping_count++;
        mapping++;
    } while (*list++ != '\0');
}

/* Sets names[] from a --columns that has an entry for each field, in order. */
static void
map_by_position(haul_detector *detector, const char **names)
{
    const haul_file_profile *profile = detector->profile;
    const haul_mapping *mappings = profile->mappings;
    size_t count = profile->mapping_count;

    if (count != profile->field_count && count != profile->field_count - detector->last_field_void)
        haul_refuse_option(profile, "List every field in order, with - for one to skip.",
                           "--columns lists %zu field%s, but the file has %zu", count,
                           haul_plural(count), profile->field_count);
    for (size_t i = 0; i < count; i++)
    {
        if (mappings[i].renames)
            haul_refuse_option(profile, "", "--columns renames \"%s\", but the file has no header",
                               mappings[i].field);
        names[i] = mappings[i].column;
    }
}

/*
 * Takes the entries of --columns for new names of the header's fields, in order.  Returns false if
 * that cannot be meant, as when the list has one of the header's names at another position.  If
 * some entries match the header, each entry that does not gets a warning, since it may be a typo.
 */
static bool
rename_in_order(haul_detector *detector, const haul_name_index *header, const char **names)
{
    const haul_mapping *mappings = detector->profile->mappings;
    bool some_match = false;

    if (detector->profile->mapping_count != header->count)
        return false;
    for (size_t i = 0; i < header->count; i++)
    {
        int field = haul_look_up(header, mappings[i].field, /* loosely = */ true);

        if (mappings[i].renames || (field != HAUL_NO_COLUMN && (size_t) field != i))
            return false;
        some_match |= field != HAUL_NO_COLUMN;
    }
    for (size_t i = 0; some_match && i < header->count; i++)
        if (mappings[i].column != NULL &&
            haul_look_up(header, mappings[i].field, /* loosely = */ true) == HAUL_NO_COLUMN)
            haul_warning("%s: --columns names \"%s\", which is taken for field %zu, \"%s\"\n"
                         "hint: To rename a field, write FIELD=NAME.",
                         detector->profile->name, mappings[i].field, i + 1, header->names[i]);
    map_by_position(detector, names);
    return true;
}

/*
 * Sets names[] from a --columns that names fields of the header. A list that only says FIELD=-
 * keeps the fields that it does not mention.
 */
static void
map_by_name(haul_detector *detector, const char *place, const char **names)
{
    haul_file_profile *profile = detector->profile;
    haul_arena *arena = &profile->arena;
    size_t fields = profile->field_count;
    const haul_mapping *mappings = profile->mappings;
    size_t count = profile->mapping_count;
    const char **valid = haul_valid_names(arena, profile->header_names, fields);
    haul_name_index header = haul_index_names(arena, valid, fields);
    haul_name_index written = haul_index_names(arena, profile->header_names, fields);
    bool *mentioned = haul_arena_array(arena, fields, sizeof(bool));

    for (size_t i = 0; i < count; i++)
    {
        int field = haul_look_up(&header, mappings[i].field, /* loosely = */ true);

        /* A field such as "xmin" is renamed to be valid, but is found by its own name too. */
        if (field == HAUL_NO_COLUMN)
            field = haul_look_up(&written, mappings[i].field, /* loosely = */ true);
        if (field == HAUL_NO_COLUMN && rename_in_order(detector, &header, names))
            return;
        if (field == HAUL_NO_COLUMN || mentioned[field])
        {
            haul_name_list hint = haul_list_names(haul_arena_format(arena, "The %s has: ", place),
                                                  header.names, header.count, ".");

            if (field == HAUL_NO_COLUMN)
                haul_refuse_option(profile, hint.text,
                                   "--columns names \"%s\", which is not in the %s",
                                   mappings[i].field, place);
            haul_refuse_option(profile, hint.text, "--columns names \"%s\" twice",
                               mappings[i].field);
        }
        mentioned[field] = true;
        names[field] = mappings[i].column;
    }
    for (size_t field = 0; !profile->maps_all_fields && field < fields - detector->last_field_void;
         field++)
        if (!mentioned[field])
            names[field] = valid[field];
}

const char **
haul_mapped_names(haul_detector *detector, const char *place)
{
    haul_file_profile *profile = detector->profile;
    const char **names = haul_arena_array(&profile->arena, profile->field_count, sizeof(char *));

    if (profile->header_names != NULL)
        map_by_name(detector, place, names);
    else
        map_by_position(detector, names);
    for (size_t field = 0; field < profile->field_count; field++)
        if (names[field] != NULL || profile->options->set_count > 0)
            return names;
    haul_refuse_option(profile, "", "--columns leaves no field to load");
}
