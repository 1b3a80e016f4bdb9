/*
 * key_map.h: tells a format such as JSON Lines which field each key of a row belongs to.
 *
 * Any row may bring a new key, so the format's reader asks about keys as it meets them, on any
 * thread.  A key is looked up among the "wanted" names: the table's, or those of --columns.  The
 * answers are kept in a hash table that only grows, and that is read without a lock.  One map
 * serves all passes over a file, and detect/keys.c sets it up.
 */
#ifndef HAUL_INPUT_KEY_MAP_H
#define HAUL_INPUT_KEY_MAP_H

#include "cli/input/file_profile.h"
#include "cli/input/name_index.h"

#include <pthread.h>

/* The room for answers.  Further keys are looked up each time, and are not named in messages. */
#define HAUL_MOST_KEYS 2048

/* What becomes of a key that matches no wanted name. */
typedef enum haul_unknown_keys
{
    HAUL_UNKNOWN_KEYS_REFUSED, /* its row is a bad one */
    HAUL_UNKNOWN_KEYS_WARNED_OF,
    HAUL_UNKNOWN_KEYS_UNWANTED /* --columns lists all that is to be loaded */
} haul_unknown_keys;

/* A name that keys are matched with. */
typedef struct haul_wanted_name
{
    int field;         /* or HAUL_KEY_SKIP */
    bool is_named;     /* by --columns */
    bool is_needed;    /* detection reads on until some row has it */
    _Atomic bool seen; /* some key has matched it */
} haul_wanted_name;

/* A key that some row has. */
typedef struct haul_met_key
{
    const char *spelling;
    size_t length;
    int wanted;           /* the index of the name that it matches, or HAUL_NO_COLUMN */
    _Atomic bool dropped; /* a value was left out, which is worth a warning */
    bool warned;
} haul_met_key;

typedef struct haul_key_map
{
    haul_guide guide;        /* first, so that it leads back here */
    haul_column_list target; /* without columns if the table was inferred from the file */
    haul_name_index names;   /* the wanted names */
    haul_name_index loaded;  /* the same, with "" for each that is skipped */
    haul_wanted_name *wanted;
    haul_unknown_keys unknown;
    bool has_keys; /* the format will ask about keys, given its options */
    bool scanning; /* no key makes a row bad, so that the keys after it are seen too */
    bool has_rows; /* detection has found some rows */
    _Atomic bool dropped_unkept; /* as haul_met_key.dropped, for the keys that found no room */

    pthread_mutex_t mutex;                             /* for adding a key */
    _Atomic(haul_met_key *) slots[2 * HAUL_MOST_KEYS]; /* open addressing, at most half full */
    haul_met_key met[HAUL_MOST_KEYS];                  /* in the order of meeting */
    size_t met_count;
    char spellings[HAUL_MOST_KEYS * 64]; /* the keys' bytes, each with a NUL after it */
    size_t spelling_bytes;
} haul_key_map;

/*
 * Creates a map in the profile's arena.  `names` and `wanted` have `count` entries each, and the
 * map keeps pointers to the strings and to `wanted`.
 */
haul_key_map *haul_key_map_create(haul_file_profile *profile, const char *const *names,
                                  haul_wanted_name *wanted, size_t count);

/* Warns of the keys that have been dropped since the last call. */
void haul_key_map_warn_dropped(haul_key_map *keys, const haul_file_profile *profile);

/*
 * Warns of dropped keys, and of the columns that no key has filled.  Call this at the file's end.
 */
void haul_key_map_finish(haul_key_map *keys, const haul_file_profile *profile);

#endif
