/*
 * unpacker.h: a wrapping around a file's text that the core cannot take off, such as xz.
 *
 * An unpacker is a stage in an input file's chain of sources, above the core's decompression and
 * below the decoding of characters.  Detection offers a file's first bytes to each in turn.
 */
#ifndef HAUL_INPUT_UNPACKER_H
#define HAUL_INPUT_UNPACKER_H

#include "core/io/source.h"

struct haul_input_file;

typedef struct haul_unpacker
{
    const char *name; /* for the file's summary */

    /*
     * Whether a file that starts with these bytes is so wrapped.  If it is, this may throw, add
     * notes to the profile, and replace the profile's options by a copy in the profile's arena that
     * says how the unpacked text is written.
     */
    bool (*claims)(struct haul_input_file *file, const char *start, size_t length);

    /*
     * Makes the source of the unpacked bytes for one pass, or throws.  The source must have a
     * close().  Only in the last pass may it read `packed` on a thread of its own.
     */
    haul_source *(*open)(struct haul_input_file *file, haul_source *packed, bool last_pass);
} haul_unpacker;

#endif
