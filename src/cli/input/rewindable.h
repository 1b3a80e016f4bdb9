/*
 * rewindable.h: the bytes of a file or a pipe, as a source that can start over.
 */
#ifndef HAUL_INPUT_REWINDABLE_H
#define HAUL_INPUT_REWINDABLE_H

#include "cli/input/location.h"
#include "core/io/source.h"

typedef struct haul_rewindable
{
    haul_source source;
    const char *path;
    const char *name;        /* for messages */
    haul_location *location; /* NULL while it is released */
    bool is_file;            /* and otherwise a stream */
    uint64_t size;           /* of a file; 0 for a stream */
    _Atomic uint64_t position;

    /* What a stream has given while recording: first in memory, then in a temporary file. */
    bool recording;
    bool drained; /* the stream itself has ended */
    haul_buffer kept;
    int spill; /* the temporary file, or -1 */
    uint64_t spilled;
} haul_rewindable;

/* Sets up the source.  The first rewind opens the file. */
void haul_rewindable_init(haul_rewindable *bytes, const char *path, const char *name);
void haul_rewindable_close(haul_rewindable *bytes);

/* Goes to the first byte, or throws.  Once the last pass has begun, a stream cannot. */
void haul_rewindable_rewind(haul_rewindable *bytes, bool last_pass);

/* Closes a named file until the next rewind, so that many can wait without descriptors. */
void haul_rewindable_release(haul_rewindable *bytes);

#endif
