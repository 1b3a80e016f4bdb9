/*
 * normalize_csv.h: rewrites text as people save it into text that COPY reads with the same meaning.
 */
#ifndef HAUL_INPUT_NORMALIZE_CSV_H
#define HAUL_INPUT_NORMALIZE_CSV_H

#include "cli/input/dialect.h"

/* Stands for a quote that opens a field and is never properly closed.  It is not valid UTF-8. */
#define HAUL_STRAY_QUOTE "\xFF\xFEq\xFF"

/* The state of normalizing one text.  The caller sets dialect and zeroes the rest. */
typedef struct haul_csv_normalizer
{
    haul_dialect dialect;
    bool mid_field; /* the text so far ends inside a field that is not quoted */

    /* Counts of what has been met, by which detection judges a dialect. */
    size_t quoted_fields, literal_quotes, stray_quotes, crlf_ends, cr_ends;
} haul_csv_normalizer;

/*
 * Appends the normalized form of `data` to `out`, and sets *used to the number of bytes consumed.
 * The meaning of the bytes after those depends on what follows, so the caller must pass them again;
 * at_end says that nothing follows.  False when memory runs out.
 */
bool haul_normalize_csv(haul_csv_normalizer *normalizer, const char *data, size_t length,
                        bool at_end, size_t *used, haul_buffer *out);

/* Passes over the leading bytes that need no change, and returns how many they are. */
size_t haul_skip_normal_csv(haul_csv_normalizer *normalizer, const char *data, size_t length);

/* The position after the quote that closes the one at data[at], or SIZE_MAX. */
size_t haul_find_closing_quote(const haul_host *host, const haul_dialect *dialect, const char *data,
                               size_t at, size_t length);

/* Undoes haul_normalize_csv() for whole rows, which get the given line end. */
bool haul_restore_csv(const haul_dialect *dialect, const char *newline, const char *data,
                      size_t length, haul_buffer *out);

#endif
