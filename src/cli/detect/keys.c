/*
 * keys.c: matches the keys of a format such as JSON Lines as a header's names are matched.
 *
 * Any row may bring a new key, so the reader asks about keys as it meets them, on any thread.  A
 * key is looked up among the "wanted" names: the table's, or those of --columns.  The answers are
 * kept in a table that only grows, and that is read without a lock.
 */
#include "cli/detect/keys.h"

#include "cli/detect/names.h"
#include "cli/common/text.h"
#include "core/read/chunker.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define CHUNK_BYTES ((size_t) 64 << 10)

/* The room for answers.  Further keys are looked up each time, and are not named in messages. */
#define MOST_KEYS 2048
#define SLOT_COUNT (2 * MOST_KEYS)
#define SPELLING_BYTES ((size_t) MOST_KEYS * 64)

typedef enum stray_policy
{
    STRAYS_REFUSED,
    STRAYS_WARNED_OF,
    STRAYS_UNWANTED /* --columns lists all that is to be loaded */
} stray_policy;

/* A name that keys are matched with. */
typedef struct wanted_name
{
    int field;     /* the reader's column, or HAUL_KEY_SKIP */
    bool is_named; /* by --columns */
    bool is_needed;
    _Atomic bool seen;
} wanted_name;

typedef struct met_key
{
    const char *spelling;
    size_t length;
    int wanted; /* or HAUL_NO_COLUMN */
    _Atomic bool dropped;
    bool warned;
} met_key;

typedef struct haul_keys
{
    haul_guide guide; /* first, so that it leads back here */
    haul_findings *found;
    haul_target target; /* without columns if the table was designed for the file */
    haul_name_index names;
    haul_name_index loaded; /* the same, with "" for each that is skipped */
    wanted_name *wanted;
    stray_policy strays;
    bool has_keys; /* the reader's options leave it any to ask about */
    bool scanning; /* no key makes a row bad, so that the keys after it are seen too */
    bool has_rows;
    _Atomic bool dropped_unkept;

    pthread_mutex_t mutex; /* for adding a key */
    _Atomic(met_key *) slots[SLOT_COUNT];
    met_key met[MOST_KEYS];
    size_t met_count;
    char spellings[SPELLING_BYTES];
    size_t spelling_bytes;
} haul_keys;

/* ---- Answering the reader.  Any thread. ---- */

/* The slot that holds the key, or else the empty one where it belongs. */
static _Atomic(met_key *) *
find_slot(haul_keys *keys, const char *key, size_t length, met_key **met)
{
    size_t slot = length;

    for (size_t i = 0; i < length; i++)
        slot = slot * 31 + (unsigned char) key[i];
    for (slot %= SLOT_COUNT; (*met = keys->slots[slot]) != NULL; slot = (slot + 1) % SLOT_COUNT)
        if ((*met)->length == length && memcmp((*met)->spelling, key, length) == 0)
            break;
    return &keys->slots[slot];
}

/* Looks up a new key, and keeps the answer if there is room.  Otherwise *met stays NULL. */
static int
learn(haul_keys *keys, const char *key, size_t length, met_key **met)
{
    char *name = haul_need(strndup(key, length));
    int wanted = haul_look_up(&keys->names, name, true);
    _Atomic(met_key *) *slot;

    /* With --columns Name=-, the key NAME is as like the column "name" as it is like that. */
    if (wanted == HAUL_NO_COLUMN && length > 0)
        wanted = haul_look_up(&keys->loaded, name, true);
    if (wanted != HAUL_NO_COLUMN)
        keys->wanted[wanted].seen = true;
    pthread_mutex_lock(&keys->mutex);
    slot = find_slot(keys, key, length, met);
    if (*met == NULL && keys->met_count < MOST_KEYS &&
        length < SPELLING_BYTES - keys->spelling_bytes)
    {
        *met = &keys->met[keys->met_count++];
        **met =
            (met_key){memcpy(keys->spellings + keys->spelling_bytes, key, length), length, wanted};
        keys->spelling_bytes += length + 1;
        *slot = *met;
    }
    pthread_mutex_unlock(&keys->mutex);
    free(name);
    return wanted;
}

static int
refuse_key(const haul_keys *keys, const char *key, size_t length, int wanted, haul_error *error)
{
    haul_excerpt shown = haul_excerpt_of(key, length);

    if (wanted == HAUL_NO_COLUMN)
        haul_fail(error, HAUL_ERROR_DATA, "key \"%s\" is not a column of the table", shown.text);
    else
        haul_fail(error, HAUL_ERROR_DATA,
                  "two keys would fill column \"%s\", of which one is \"%s\"",
                  keys->names.names[wanted], shown.text);
    (void) snprintf(error->hint, sizeof(error->hint),
                    "Rename or skip keys with --columns, or pass --format-option "
                    "unknown_keys=ignore.");
    return HAUL_KEY_REFUSE;
}

static int
column_of_key(haul_guide *guide, const char *key, size_t length, bool taken, haul_error *error)
{
    haul_keys *keys = (haul_keys *) guide;
    _Atomic bool *dropped = &keys->dropped_unkept;
    met_key *met;
    int wanted;

    (void) find_slot(keys, key, length, &met);
    wanted = met != NULL ? met->wanted : learn(keys, key, length, &met);
    if (wanted != HAUL_NO_COLUMN && !taken)
        return keys->wanted[wanted].field;
    if (keys->strays == STRAYS_REFUSED)
        return keys->scanning ? HAUL_KEY_SKIP : refuse_key(keys, key, length, wanted, error);

    /* The scan has not yet learned which of two keys for a column is the one to keep. */
    if (met != NULL)
        dropped = &met->dropped;
    if ((taken ? !keys->scanning : keys->strays == STRAYS_WARNED_OF) && !*dropped)
        *dropped = true;
    return HAUL_KEY_SKIP;
}

/* ---- The wanted names ---- */

static stray_policy
stray_policy_of(haul_findings *found)
{
    const haul_file_options *options = found->options;
    stray_policy policy = STRAYS_REFUSED;
    size_t count;
    const haul_pick *picks = haul_picks_of(found, &count);
    haul_setup users = {.options = found->input.setup.options,
                        .option_count = options->format_option_count};
    const char *given = haul_option_value(&users, "unknown_keys", NULL);

    if (given != NULL && strcasecmp(given, "ignore") == 0)
        policy = STRAYS_WARNED_OF;
    if (haul_picks_are_all(picks, count) && (given == NULL || policy == STRAYS_WARNED_OF))
        policy = STRAYS_UNWANTED;
    return policy;
}

static haul_keys *
create_keys(haul_findings *found, size_t most_names)
{
    haul_keys *keys = haul_pool_array(&found->pool, 1, sizeof(*keys));

    keys->guide = (haul_guide){.column_of_key = column_of_key,
                               .strips_nul = found->options->strip_nul,
                               .trims_numbers = !found->options->strict};
    keys->found = found;
    keys->names.names = haul_pool_array(&found->pool, most_names, sizeof(char *));
    keys->wanted = haul_pool_array(&found->pool, most_names, sizeof(wanted_name));
    keys->strays = stray_policy_of(found);
    pthread_mutex_init(&keys->mutex, NULL);
    return found->keys = keys;
}

static void
want(haul_keys *keys, const char *name, int field, bool is_named)
{
    /* A few rejected rows need not show every name that their input had. */
    bool is_needed = is_named && keys->found->recalled_rules == NULL;

    keys->wanted[keys->names.count] = (wanted_name){field, is_named, is_needed};
    keys->names.names[keys->names.count++] = name;
}

static void
index_wanted(haul_keys *keys)
{
    haul_pool *pool = &keys->found->pool;

    keys->names = haul_index_names(pool, keys->names.names, keys->names.count);
    keys->loaded = haul_index_names(pool, keys->names.names, keys->names.count);
    for (size_t i = 0; i < keys->names.count; i++)
        if (keys->wanted[i].field == HAUL_KEY_SKIP)
            keys->loaded.names[i] = keys->loaded.folded[i] = "";
}

void
haul_keys_guide(haul_findings *found)
{
    const haul_input *input = &found->input;

    if ((input->format->flags & HAUL_FORMAT_BY_NAME) == 0 || input->reader->follow == NULL)
        return;

    /* For a table that is being designed, the fields are the keys that the format described. */
    if (found->keys == NULL)
    {
        create_keys(found, found->field_count);
        for (size_t field = 0; field < found->field_count; field++)
            want(found->keys, found->header_names[field], (int) field, false);
        index_wanted(found->keys);
    }
    found->keys->has_keys = input->reader->follow(input->state, &found->keys->guide);
}

static bool
is_wanted(const haul_keys *keys, const char *name)
{
    return haul_look_up(&keys->names, name, false) != HAUL_NO_COLUMN;
}

/* Lists the wanted names, and makes a field of each that has a column. */
static bool
choose_wanted(haul_findings *found, const haul_target *target, haul_problem *problem)
{
    size_t count;
    const haul_pick *picks = haul_picks_of(found, &count);
    size_t most = count + target->count + target->generated_count;
    haul_keys *keys = create_keys(found, most);
    const char **columns = haul_pool_array(&found->pool, most, sizeof(char *));

    keys->target = *target;
    for (const haul_pick *pick = picks; pick < picks + count; pick++)
    {
        if (is_wanted(keys, pick->field))
            return haul_refuse(problem, HAUL_ERROR_OPTION, 0, "--columns names \"%s\" twice",
                               pick->field);
        if (pick->column != NULL || pick->renames)
            want(keys, pick->field, pick->column != NULL ? (int) found->field_count : HAUL_KEY_SKIP,
                 true);
        if (pick->column != NULL)
            columns[found->field_count++] = pick->column;
    }
    for (size_t i = 0; !haul_picks_are_all(picks, count) && i < most - count; i++)
    {
        bool loads = i < target->count;
        const char *name = loads ? target->columns[i].name : target->generated[i - target->count];

        if (is_wanted(keys, name))
            continue;
        want(keys, name, loads ? (int) found->field_count : HAUL_KEY_SKIP, false);
        if (loads)
            columns[found->field_count++] = name;
    }
    index_wanted(keys);
    found->header_names = haul_pool_array(&found->pool, found->field_count, sizeof(char *));
    if (found->field_count == 0)
        return haul_refuse(problem, HAUL_ERROR_OPTION, 0, "--columns leaves no field to load");
    return haul_match_names(found, target, columns, problem);
}

/*
 * Gives each field the spelling that the rows have, the wanted one if they have that too.  The
 * reader is fastest with a key that is its column's name, and keeps that one of two.
 */
static void
name_fields(haul_keys *keys)
{
    const char **names = keys->found->header_names;

    for (size_t i = 0; i < keys->names.count; i++)
        if (keys->wanted[i].field != HAUL_KEY_SKIP)
            names[keys->wanted[i].field] = keys->names.names[i];
    for (size_t i = keys->met_count; i-- > 0;)
    {
        int wanted = keys->met[i].wanted;
        met_key *exact;

        if (wanted == HAUL_NO_COLUMN || keys->wanted[wanted].field == HAUL_KEY_SKIP)
            continue;
        (void) find_slot(keys, keys->names.names[wanted], strlen(keys->names.names[wanted]),
                         &exact);
        if (exact == NULL)
            names[keys->wanted[wanted].field] = keys->met[i].spelling;
    }
}

/* ---- Reading ahead ---- */

static bool
lacks_needed(const haul_keys *keys)
{
    for (size_t i = 0; i < keys->names.count; i++)
        if (keys->wanted[i].is_needed && !keys->wanted[i].seen)
            return true;
    return false;
}

/* Parses a chunk for the sake of its keys.  A bad row is for the load to report. */
static void
scan_chunk(haul_keys *keys, const haul_chunk *chunk, haul_batch *batch)
{
    haul_row_walk walk = haul_input_walk(&keys->found->input, chunk);
    haul_error error = {0};

    while (walk.chunk.offset < walk.chunk.length)
    {
        if (!haul_next_rows(&walk, batch, &error) && error.kind == HAUL_ERROR_MEMORY)
            haul_need(NULL);
        keys->has_rows |= batch->rows > 0;
    }
}

/* Reads the first chunk, and more while a needed name is unseen.  Sets whether that was all. */
static bool
scan(haul_findings *found, bool *ended, haul_problem *problem)
{
    haul_keys *keys = found->keys;
    haul_input *input = &found->input;
    haul_chunker chunker = {.chunk_bytes = CHUNK_BYTES, .longest_row = input->longest_row};
    haul_piece piece = {0};
    haul_batch *batch;

    if (!haul_restart(found, true, problem) || !haul_reader_open(found, problem))
        return false;
    chunker.source = input->source;
    chunker.reader = input->reader;
    chunker.state = input->state;
    batch =
        haul_need(haul_batch_create(found->field_count, haul_batch_capacity(found->field_count)));
    keys->scanning = true;
    while (keys->has_keys &&
           haul_chunker_next(&chunker, &piece, lacks_needed(keys) || !found->start_stalled) &&
           piece.ending <= HAUL_ENDING_INPUT)
    {
        scan_chunk(keys, &piece.chunk, batch);
        if (piece.ending == HAUL_ENDING_INPUT || !lacks_needed(keys))
            break;
    }
    keys->scanning = false;
    *ended = piece.ending == HAUL_ENDING_INPUT;
    haul_batch_free(batch);
    haul_buffer_free(&piece.buffer);
    haul_chunker_free(&chunker);
    haul_stack_close(found);
    return piece.ending <= HAUL_ENDING_INPUT || !lacks_needed(keys) ||
           haul_refuse_for(problem, &chunker.error, 0);
}

static bool
refuse_unseen(haul_keys *keys, const char *name, haul_problem *problem)
{
    haul_pool *pool = &keys->found->pool;
    haul_name_index met = {pool, keys->met_count,
                           haul_pool_array(pool, keys->met_count, sizeof(char *))};

    for (size_t i = 0; i < met.count; i++)
        met.names[i] = haul_pool_format(
            pool, "%s", haul_excerpt_of(keys->met[i].spelling, keys->met[i].length).text);
    haul_refuse(problem, HAUL_ERROR_OPTION, 0, "--columns names \"%s\", which is not in the file",
                name);
    return haul_advise(problem, "The file has: %s.", haul_list_names(&met));
}

/* Warns of the keys that have been dropped since the last call. */
static void
warn_dropped(haul_keys *keys)
{
    const char **names = haul_pool_array(&keys->found->pool, keys->met_count + 1, sizeof(char *));
    size_t count = 0;

    for (met_key *met = keys->met; met < keys->met + keys->met_count; met++)
        if (met->dropped && !met->warned)
        {
            names[count++] = met->spelling;
            met->warned = true;
        }
    if (atomic_exchange(&keys->dropped_unkept, false))
        names[count++] = "...";
    haul_warn_dropped(keys->found, names, count);
}

bool
haul_keys_match(haul_findings *found, const haul_target *target, haul_problem *problem)
{
    haul_keys *keys;
    bool ended;

    if (!choose_wanted(found, target, problem))
        return false;
    keys = found->keys;
    for (wanted_name *wanted = keys->wanted; wanted < keys->wanted + keys->names.count; wanted++)
        if (target->key != NULL && wanted->field != HAUL_KEY_SKIP)
            wanted->is_needed |= target->key[found->input.column_of[wanted->field]];
    name_fields(keys);
    haul_bind(found, target);
    if (!scan(found, &ended, problem))
        return false;
    name_fields(keys);

    for (size_t i = 0; i < keys->names.count; i++)
    {
        const wanted_name *wanted = &keys->wanted[i];

        if (wanted->seen && wanted->field == HAUL_KEY_SKIP && !wanted->is_named)
            haul_note_generated(found, keys->names.names[i]);
        if (wanted->seen || !wanted->is_needed || !ended || !keys->has_rows)
            continue;
        if (wanted->is_named)
            return refuse_unseen(keys, keys->names.names[i], problem);

        /* The merge then finds that the file lacks its key, as it would for a header. */
        found->input.column_of[wanted->field] = HAUL_NO_COLUMN;
    }
    warn_dropped(keys);
    return true;
}

void
haul_keys_warn(const haul_input *input)
{
    haul_findings *found = input->findings;
    haul_keys *keys = found->keys;
    bool *filled;

    if (keys == NULL || !keys->has_keys)
        return;
    warn_dropped(keys);
    if (keys->target.count == 0 || (!keys->has_rows && keys->met_count == 0))
        return;
    filled = haul_pool_array(&found->pool, keys->target.count, sizeof(bool));
    for (wanted_name *wanted = keys->wanted; wanted < keys->wanted + keys->names.count; wanted++)
        if (wanted->seen && wanted->field != HAUL_KEY_SKIP)
            filled[input->column_of[wanted->field]] = true;
    haul_warn_unfilled(found, &keys->target, filled);
}
