/*
 * key_map.c: answers a format's questions about keys, and remembers the answers.
 */
#include "cli/input/key_map.h"

#include "cli/input/input_error.h"

#include <stdlib.h>
#include <strings.h>

/* ---- Answering the reader.  Any thread. ---- */

/* The slot that holds the key, or else the empty one where it belongs. Sets *met to its content. */
static _Atomic(haul_met_key *) *
find_slot(haul_key_map *keys, const char *key, size_t length, haul_met_key **met)
{
    size_t slot = length;

    for (size_t i = 0; i < length; i++)
        slot = slot * 31 + (unsigned char) key[i];
    for (slot %= haul_lengthof(keys->slots); (*met = keys->slots[slot]) != NULL;
         slot = (slot + 1) % haul_lengthof(keys->slots))
        if ((*met)->length == length && memcmp((*met)->spelling, key, length) == 0)
            break;
    return &keys->slots[slot];
}

/*
 * Matches a new key, of which `name` is a copy with a NUL, and returns its wanted name's index or
 * HAUL_NO_COLUMN. The answer is kept in *met if there is room; otherwise *met stays NULL.
 */
static int
learn(haul_key_map *keys, const char *key, size_t length, const char *name, haul_met_key **met)
{
    int wanted = haul_look_up(&keys->names, name, /* loosely = */ true);
    _Atomic(haul_met_key *) *slot;

    /*
     * With --columns Name=-, the key NAME loosely matches both the skipped "Name" and the column
     * "name".  A second search among only the loaded names breaks that tie.
     */
    if (wanted == HAUL_NO_COLUMN && length > 0)
        wanted = haul_look_up(&keys->loaded, name, /* loosely = */ true);
    if (wanted != HAUL_NO_COLUMN)
        keys->wanted[wanted].seen = true;
    pthread_mutex_lock(&keys->mutex);
    slot = find_slot(keys, key, length, met);
    if (*met == NULL && keys->met_count < HAUL_MOST_KEYS &&
        length < sizeof(keys->spellings) - keys->spelling_bytes)
    {
        *met = &keys->met[keys->met_count++];
        **met = (haul_met_key){memcpy(keys->spellings + keys->spelling_bytes, key, length), length,
                               wanted};
        keys->spelling_bytes += length + 1;
        *slot = *met;
    }
    pthread_mutex_unlock(&keys->mutex);
    return wanted;
}

/* Words the error for a key that is unknown, or whose column another key has filled. */
static int
refuse_key(const haul_key_map *keys, haul_excerpt key, int wanted, haul_error *error)
{
    const char *hint = "Rename or skip keys with --columns, or pass --extra-columns ignore.";

    if (wanted == HAUL_NO_COLUMN)
        haul_fail_row(error, hint, "key \"%s\" is not a column of the table", key.text);
    else
        haul_fail_row(error, hint, "two keys would fill column \"%s\", of which one is \"%s\"",
                      keys->names.names[wanted], key.text);
    return HAUL_KEY_REFUSE;
}

/* The haul_guide.column_of_key. `taken` says that another key of the row has filled the column. */
static int
column_of_key(haul_guide *guide, const char *key, size_t length, bool taken, haul_error *error)
{
    haul_key_map *keys = (haul_key_map *) guide;
    _Atomic bool *dropped = &keys->dropped_unkept;
    haul_met_key *met;
    int wanted;

    (void) find_slot(keys, key, length, &met);
    if (met != NULL)
        wanted = met->wanted;
    else
    {
        char *name = strndup(key, length);

        if (name == NULL)
        {
            haul_fail_memory(error);
            return HAUL_KEY_REFUSE;
        }
        wanted = learn(keys, key, length, name, &met);
        free(name);
    }
    if (wanted != HAUL_NO_COLUMN && !taken)
        return keys->wanted[wanted].field;
    if (keys->unknown == HAUL_UNKNOWN_KEYS_REFUSED)
        return keys->scanning ? HAUL_KEY_SKIP
                              : refuse_key(keys, haul_excerpt_of(key, length), wanted, error);

    /* The scan has not yet learned which of two keys for a column is the one to keep. */
    if (met != NULL)
        dropped = &met->dropped;
    if ((taken ? !keys->scanning : keys->unknown == HAUL_UNKNOWN_KEYS_WARNED_OF) && !*dropped)
        *dropped = true;
    return HAUL_KEY_SKIP;
}

/* ---- Setting up, and warning.  Main thread. ---- */

/* What --columns and the user's own --format-option unknown_keys say about unknown keys. */
static haul_unknown_keys
unknown_keys_of(const haul_file_profile *profile)
{
    haul_setup users = {.options = profile->setup.options,
                        .option_count = profile->options->format_option_count};
    const char *given = haul_option_value(&users, "unknown_keys", NULL);
    bool ignores = given != NULL ? strcasecmp(given, "ignore") == 0
                                 : profile->options->ignores_extra == HAUL_YES;

    if (profile->maps_all_fields && (given == NULL || ignores))
        return HAUL_UNKNOWN_KEYS_UNWANTED;
    return ignores ? HAUL_UNKNOWN_KEYS_WARNED_OF : HAUL_UNKNOWN_KEYS_REFUSED;
}

haul_key_map *
haul_key_map_create(haul_file_profile *profile, const char *const *names, haul_wanted_name *wanted,
                    size_t count)
{
    haul_key_map *keys = haul_arena_array(&profile->arena, 1, sizeof(*keys));

    keys->guide = (haul_guide){.column_of_key = column_of_key,
                               .strips_nul = profile->options->strip_nul,
                               .trims_numbers = !profile->options->strict,
                               .follows_paths = profile->mapping_count > 0};
    keys->wanted = wanted;
    keys->names = haul_index_names(&profile->arena, names, count);
    keys->loaded = haul_index_names(&profile->arena, names, count);
    for (size_t i = 0; i < count; i++)
        if (wanted[i].field == HAUL_KEY_SKIP)
            keys->loaded.names[i] = keys->loaded.folded[i] = "";
    keys->unknown = unknown_keys_of(profile);
    pthread_mutex_init(&keys->mutex, NULL);
    return keys;
}

void
haul_key_map_warn_dropped(haul_key_map *keys, const haul_file_profile *profile)
{
    const char *names[HAUL_MOST_KEYS + 1];
    size_t count = 0;

    for (haul_met_key *met = keys->met; met < keys->met + keys->met_count; met++)
        if (met->dropped && !met->warned)
        {
            names[count++] = met->spelling;
            met->warned = true;
        }
    if (keys->dropped_unkept)
        names[count++] = "...";
    keys->dropped_unkept = false;
    haul_warn_dropped(profile, names, count);
}

void
haul_key_map_finish(haul_key_map *keys, const haul_file_profile *profile)
{
    bool *filled;

    if (!keys->has_keys)
        return;
    haul_key_map_warn_dropped(keys, profile);
    if (keys->target.count == 0 || (!keys->has_rows && keys->met_count == 0))
        return;
    filled = haul_alloc(keys->target.count, sizeof(bool));
    for (size_t i = 0; i < keys->names.count; i++)
        if (keys->wanted[i].seen && keys->wanted[i].field != HAUL_KEY_SKIP &&
            profile->column_of[keys->wanted[i].field] != HAUL_NO_COLUMN)
            filled[profile->column_of[keys->wanted[i].field]] = true;
    haul_warn_unfilled(profile, &keys->target, filled);
    free(filled);
}
