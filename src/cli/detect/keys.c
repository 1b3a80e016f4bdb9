/*
 * keys.c: matches the keys of a format such as JSON Lines as a header's names are matched.
 *
 * input/key_map.h does the matching itself, as rows are parsed.  This file chooses the names that
 * are wanted, and reads ahead so that a mistake in --columns is found before the load.
 */
#include "cli/detect/steps.h"

#define CHUNK_BYTES ((size_t) 64 << 10)

/* What --columns would say of one of the target's names, of which the generated ones come last. */
static haul_mapping
mapping_of_column(const haul_column_list *target, size_t index)
{
    if (index < target->count)
        return (haul_mapping){target->columns[index].name, target->columns[index].name};
    return (haul_mapping){target->generated[index - target->count], NULL, true};
}

/* Makes a field, without a column, of each key that --set reads and that is no field yet. */
static void
add_read_keys(haul_file_profile *profile, const haul_name_index *read, haul_name_index *names,
              haul_wanted_name *wanted, const char *const *columns)
{
    haul_name_index keys = haul_index_names(&profile->arena, names->names, names->count);
    haul_name_index renamed = haul_index_names(&profile->arena, columns, profile->field_count);

    for (size_t i = 0; i < read->count; i++)
    {
        int key = haul_look_up(&keys, read->names[i], /* loosely = */ true);

        if (key == HAUL_NO_COLUMN)
        {
            if (haul_look_up(&renamed, read->names[i], /* loosely = */ true) != HAUL_NO_COLUMN)
                continue;
            key = (int) names->count++;
            names->names[key] = read->names[i];
            wanted[key].field = HAUL_KEY_SKIP;
        }
        if (wanted[key].field == HAUL_KEY_SKIP)
            wanted[key].field = (int) profile->field_count++;
    }
}

/*
 * Makes the key map, and matches its fields with columns.  The wanted names are those of --columns
 * and then, unless that lists all fields, the target's.  Each that is to fill a column is a field.
 */
static haul_key_map *
choose_wanted(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    size_t named = profile->mapping_count;
    size_t most = named + (profile->maps_all_fields ? 0 : target->count + target->generated_count);
    size_t room = most + (target->read != NULL ? target->read->count : 0);
    haul_name_index names = {0, haul_arena_array(&profile->arena, room, sizeof(char *))};
    haul_wanted_name *wanted = haul_arena_array(&profile->arena, room, sizeof(*wanted));
    const char **columns = haul_arena_array(&profile->arena, room, sizeof(char *));

    for (size_t i = 0; i < most; i++)
    {
        haul_mapping next = i < named ? profile->mappings[i] : mapping_of_column(target, i - named);
        bool repeated = haul_look_up(&names, next.field, /* loosely = */ false) != HAUL_NO_COLUMN;

        if (repeated && i < named)
            haul_refuse_option(profile, "", "--columns names \"%s\" twice", next.field);
        if (repeated || (next.column == NULL && !next.renames))
            continue;

        /* A few rejected rows need not show every name that their input had. */
        wanted[names.count] = (haul_wanted_name){
            .field = next.column != NULL ? (int) profile->field_count : HAUL_KEY_SKIP,
            .is_named = i < named,
            .is_needed = i < named && detector->recalled_rules == NULL};
        names.names[names.count++] = next.field;
        if (next.column != NULL)
            columns[profile->field_count++] = next.column;
    }
    if (target->read != NULL)
        add_read_keys(profile, target->read, &names, wanted, columns);
    for (size_t i = 0; i < names.count && detector->recalled_rules == NULL; i++)
        wanted[i].is_needed |= haul_field_is_read(target, names.names[i]);
    if (profile->field_count == 0)
        haul_refuse_option(profile, "", "--columns leaves no field to load");
    profile->header_names = haul_arena_array(&profile->arena, profile->field_count, sizeof(char *));
    haul_match_names(detector, target, columns);
    return haul_key_map_create(profile, names.names, wanted, names.count);
}

/*
 * Sets each field's entry in names[] to the spelling of its key: the wanted name if some row has
 * exactly that, or else the first spelling met.  The format's reader is fastest with a key that
 * equals its column's name, and prefers that key if a row has two for one column.
 */
static void
name_fields(haul_key_map *keys, const char **names)
{
    for (size_t i = 0; i < keys->names.count; i++)
    {
        const char *wanted = keys->names.names[i];
        const char *name = wanted;

        for (const haul_met_key *met = keys->met; met < keys->met + keys->met_count; met++)
            if (met->wanted == (int) i && (name == wanted || strcmp(met->spelling, wanted) == 0))
                name = met->spelling;
        if (keys->wanted[i].field != HAUL_KEY_SKIP)
            names[keys->wanted[i].field] = name;
    }
}

/* Whether some name that the rows must have is yet to be seen. */
static bool
lacks_needed(const haul_key_map *keys)
{
    for (size_t i = 0; i < keys->names.count; i++)
        if (keys->wanted[i].is_needed && !keys->wanted[i].seen)
            return true;
    return false;
}

/* Parses the current chunk for the sake of its keys.  A bad row is for the load to report. */
static void
scan_chunk(haul_detector *detector)
{
    haul_row_walk walk = haul_row_reader_walk(&detector->reader->base, &detector->piece.chunk);
    haul_error error = {0};

    while (walk.chunk.offset < walk.chunk.length)
    {
        if (!haul_next_rows(&walk, detector->batch, &error) && error.kind == HAUL_ERROR_MEMORY)
            haul_need(NULL);
        detector->keys->has_rows |= detector->batch->rows > 0;
    }
}

/* Reads the first chunk, and more while a needed name is unseen.  True if the file has ended. */
static bool
scan_keys(haul_detector *detector)
{
    haul_key_map *keys = detector->keys;
    bool ended;

    haul_detector_begin_pass(detector, detector->profile, /* last_pass = */ false);
    keys->scanning = true;
    while (keys->has_keys && haul_detector_next_chunk(detector, CHUNK_BYTES, lacks_needed(keys), 0))
    {
        scan_chunk(detector);
        if (!lacks_needed(keys))
            break;
    }
    keys->scanning = false;
    ended = detector->piece.ending == HAUL_ENDING_INPUT;
    haul_detector_end_pass(detector);
    return ended;
}

/* Throws for a name in an option that no row has, and lists the keys that they do have. */
static _Noreturn void
refuse_unseen(haul_file_profile *profile, const haul_key_map *keys, const char *option,
              const char *name)
{
    haul_strings met = {0};

    for (size_t i = 0; i < keys->met_count; i++)
        haul_arena_push(&profile->arena, &met, "%s",
                        haul_excerpt_of(keys->met[i].spelling, keys->met[i].length).text);
    haul_refuse_option(profile, haul_list_names("The file has: ", met.items, met.count, ".").text,
                       "%s names \"%s\", which is not in the file", option, name);
}

void
haul_match_keys(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    haul_key_map *keys = detector->keys = choose_wanted(detector, target);
    bool ended;

    keys->target = *target;
    for (size_t i = 0; i < keys->names.count && target->key != NULL; i++)
        if (keys->wanted[i].field != HAUL_KEY_SKIP &&
            profile->column_of[keys->wanted[i].field] != HAUL_NO_COLUMN)
            keys->wanted[i].is_needed |= target->key[profile->column_of[keys->wanted[i].field]];
    name_fields(keys, profile->header_names);
    haul_bind(detector, target);
    ended = scan_keys(detector);
    name_fields(keys, profile->header_names);

    for (size_t i = 0; i < keys->names.count; i++)
    {
        const haul_wanted_name *wanted = &keys->wanted[i];

        if (wanted->seen && wanted->field == HAUL_KEY_SKIP && !wanted->is_named)
            haul_note_generated(profile, keys->names.names[i]);
        if (wanted->seen || !wanted->is_needed || !ended || !keys->has_rows)
            continue;
        if (wanted->is_named || haul_field_is_read(target, keys->names.names[i]))
            refuse_unseen(profile, keys, wanted->is_named ? "--columns" : "--set",
                          keys->names.names[i]);

        /* The merge then finds that the file lacks its key, as it would for a header. */
        profile->column_of[wanted->field] = HAUL_NO_COLUMN;
    }
    haul_key_map_warn_dropped(keys, profile);
}
