/*
 * detector.h: what the steps of detection share: the profile so far, and the means to read the
 * file.
 */
#ifndef HAUL_DETECT_DETECTOR_H
#define HAUL_DETECT_DETECTOR_H

#include "cli/detect/field_stats.h"
#include "cli/detect/sample.h"
#include "cli/input/file_reader.h"

/* What the file's name or --format says about a delimited file: a position in "csv|tsv|text". */
typedef enum haul_named_format
{
    HAUL_NAMED_UNKNOWN,
    HAUL_NAMED_CSV,
    HAUL_NAMED_TSV,
    HAUL_NAMED_TEXT
} haul_named_format;

typedef struct haul_detector
{
    /* These three pass to the file's reader in the end. */
    haul_input_file *file;
    haul_file_profile *profile; /* the file's */
    haul_key_map *keys;         /* or NULL */

    /* The start of the file, and its first rows; both are freed once the layout is known. */
    haul_buffer start;
    haul_sample sample;
    bool start_is_whole; /* the file ends there */
    bool start_stalled;  /* a pipe fell silent, so later passes wait only if they must */

    haul_named_format named_format;
    const char *recalled_rules; /* the record's "spellings", for a file of rejects; or NULL */
    bool last_field_void;       /* rows end in a delimiter, after which there is no real field */
    haul_field_stats *stats;    /* for each field */

    /* The pass over the rows that is under way, if reader is not NULL. */
    haul_file_reader *reader;
    haul_batch *batch;
    haul_piece piece;
} haul_detector;

/* Opens a file, or throws.  The detector is remembered as a resource. */
haul_detector *haul_detector_open(const char *path, const haul_file_options *options);

/* Frees a haul_detector, which may be NULL, with all that it still holds. */
void haul_detector_close(void *self);

/*
 * Begins a pass, and fills detector->start with the file's first bytes; or throws.  The bytes are
 * decompressed and decoded as far as the profile yet says, so a later call may give other bytes.
 * Also sets start_is_whole and start_stalled.
 */
void haul_detector_read_start(haul_detector *detector);

/* As haul_sample_take(), from the detector's start. */
void haul_take_sample(const haul_detector *detector, haul_sample *sample,
                      const haul_dialect *dialect);

/*
 * Ends any pass, and starts another from the first row with a new detector->reader; or throws.
 * Every pass but the last also gets a detector->batch.  `profile` is the detector's own, or a copy
 * with other rules.
 */
void haul_detector_begin_pass(haul_detector *detector, const haul_file_profile *profile,
                              bool last_pass);

/* Closes the reader of the current pass, if there is one, and frees its batch and chunk. */
void haul_detector_end_pass(haul_detector *detector);

/*
 * Reads the pass's next chunk into detector->piece, and returns false if there is none.  If the
 * rows are `needed`, a failure to read is thrown, and its message names `line` unless that is 0.
 * Otherwise a silent pipe is not waited for, and a failure is left for the load to meet again.
 */
bool haul_detector_next_chunk(haul_detector *detector, size_t bytes, bool needed, uint64_t line);

/*
 * Throws for a fault in the file.  The arguments are (profile, line, hint, format, ...): the hint
 * comes before the message's format.  A line of 0 and a hint of "" are left out of the message.
 */
#define haul_refuse_file(profile, ...)                                                             \
    haul_input_throw((profile)->name, HAUL_ERROR_DATA, __VA_ARGS__)

/* Throws for a fault in the options.  The arguments are (profile, hint, format, ...). */
#define haul_refuse_option(profile, ...)                                                           \
    haul_input_throw((profile)->name, HAUL_ERROR_OPTION, 0, __VA_ARGS__)

/*
 * Asks a format that is not delimited for the names of the file's fields, and sets the profile's
 * header_names and field_count; or throws.  If `types` is not NULL, this calls the format's
 * describe() and sets *types to each field's type in SQL.  Otherwise it begins the last pass, and
 * calls list_names().
 */
void haul_detector_read_names(haul_detector *detector, const char ***types);

/* Records a remark for the user, given as to printf(). */
#define haul_note(profile, ...) haul_arena_push(&(profile)->arena, &(profile)->notes, __VA_ARGS__)

/* Records a warning about a decision on weak evidence.  The hint names the option that decides. */
#define haul_guess(profile, hint, format, ...)                                                     \
    haul_arena_push(&(profile)->arena, &(profile)->guesses, format "\nhint: %s", ##__VA_ARGS__,    \
                    hint)

#endif
