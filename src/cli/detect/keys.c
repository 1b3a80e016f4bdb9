/*
 * keys.c: matches the keys of a format such as JSON Lines as a header's names are matched.
 *
 * input/key_map.h does the matching itself, as rows are parsed.  This file chooses the names that
 * are wanted, and reads ahead so that a mistake in --columns is found before the load.
 */
#include "cli/detect/steps.h"

#define CHUNK_BYTES ((size_t) 64 << 10)

/* Adds a wanted name.  One that is to fill `column` gets a field, and a NULL column skips it. */
static void
want(haul_detector *detector, const char *name, const char *column, bool is_named,
     const char **columns)
{
    haul_file_profile *profile = detector->profile;

    /* A few rejected rows need not show every name that their input had. */
    haul_key_map_want(
        detector->keys, name,
        (haul_wanted_name){.field = column != NULL ? (int) profile->field_count : HAUL_KEY_SKIP,
                           .is_named = is_named,
                           .is_needed = is_named && detector->recalled_rules == NULL});
    if (column != NULL)
        columns[profile->field_count++] = column;
}

static bool
is_wanted(const haul_key_map *keys, const char *name)
{
    return haul_look_up(&keys->names, name, false) != HAUL_NO_COLUMN;
}

/* Makes the key map from --columns and the target's names, and matches its fields with columns. */
static void
choose_wanted(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    size_t table_names = target->count + target->generated_count;
    size_t most = profile->mapping_count + table_names;
    haul_key_map *keys = detector->keys = haul_key_map_create(profile, most);
    const char **columns = haul_arena_array(&profile->arena, most, sizeof(char *));

    keys->target = *target;
    for (size_t i = 0; i < profile->mapping_count; i++)
    {
        const haul_mapping *mapping = &profile->mappings[i];

        if (is_wanted(keys, mapping->field))
            haul_refuse_option(profile, "", "--columns names \"%s\" twice", mapping->field);
        if (mapping->column != NULL || mapping->renames)
            want(detector, mapping->field, mapping->column, true, columns);
    }
    for (size_t i = 0; !profile->maps_all_fields && i < table_names; i++)
    {
        bool loads = i < target->count;
        const char *name = loads ? target->columns[i].name : target->generated[i - target->count];

        if (!is_wanted(keys, name))
            want(detector, name, loads ? name : NULL, false, columns);
    }
    haul_key_map_index(keys, &profile->arena);
    profile->header_names = haul_arena_array(&profile->arena, profile->field_count, sizeof(char *));
    if (profile->field_count == 0)
        haul_refuse_option(profile, "", "--columns leaves no field to load");
    haul_match_names(detector, target, columns);
}

/*
 * Names each field as the rows spell its key, and as it is wanted if they have that too.  The
 * format's reader is fastest with a key that is its column's name, and keeps that one of two.
 */
static void
name_fields(haul_key_map *keys, const char **names)
{
    for (size_t i = 0; i < keys->names.count; i++)
        if (keys->wanted[i].field != HAUL_KEY_SKIP)
            names[keys->wanted[i].field] = keys->names.names[i];
    for (size_t i = keys->met_count; i-- > 0;)
    {
        int wanted = keys->met[i].wanted;

        if (wanted != HAUL_NO_COLUMN && keys->wanted[wanted].field != HAUL_KEY_SKIP &&
            !haul_key_map_has_met(keys, keys->names.names[wanted]))
            names[keys->wanted[wanted].field] = keys->met[i].spelling;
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

/* Reads the first chunk, and more while a needed name is unseen.  Returns whether that was all. */
static bool
scan_keys(haul_detector *detector)
{
    haul_key_map *keys = detector->keys;
    haul_piece *piece = &detector->piece;
    haul_row_reader *reader;
    bool ended;

    haul_detector_begin_pass(detector, detector->profile, false);
    reader = &detector->reader->base;
    keys->scanning = true;
    while (keys->has_keys &&
           haul_row_reader_next_chunk(reader, piece, CHUNK_BYTES,
                                      lacks_needed(keys) || !detector->start_stalled) &&
           piece->ending <= HAUL_ENDING_INPUT)
    {
        scan_chunk(detector);
        if (piece->ending == HAUL_ENDING_INPUT || !lacks_needed(keys))
            break;
    }
    keys->scanning = false;
    if (piece->ending > HAUL_ENDING_INPUT && lacks_needed(keys))
        haul_input_throw_error(reader->name, 0, &reader->chunker.error);
    ended = piece->ending == HAUL_ENDING_INPUT;
    haul_detector_end_pass(detector);
    return ended;
}

/* Throws for a name in --columns that no row has, and lists the keys that they do have. */
static _Noreturn void
refuse_unseen(haul_file_profile *profile, const haul_key_map *keys, const char *name)
{
    haul_strings met = {0};

    for (size_t i = 0; i < keys->met_count; i++)
        haul_arena_push(&profile->arena, &met, "%s",
                        haul_excerpt_of(keys->met[i].spelling, keys->met[i].length).text);
    haul_refuse_option(profile, haul_list_names("The file has: ", met.items, met.count, ".").text,
                       "--columns names \"%s\", which is not in the file", name);
}

void
haul_match_keys(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    haul_key_map *keys;
    bool ended;

    choose_wanted(detector, target);
    keys = detector->keys;
    for (size_t i = 0; i < keys->names.count && target->key != NULL; i++)
        if (keys->wanted[i].field != HAUL_KEY_SKIP)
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
        if (wanted->is_named)
            refuse_unseen(profile, keys, keys->names.names[i]);

        /* The merge then finds that the file lacks its key, as it would for a header. */
        profile->column_of[wanted->field] = HAUL_NO_COLUMN;
    }
    haul_key_map_warn_dropped(keys, profile);
}
