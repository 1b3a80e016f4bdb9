/*
 * rewindable.h: the bytes of a file as it was saved, as a source that can start over.
 */
#ifndef HAUL_INPUT_REWINDABLE_H
#define HAUL_INPUT_REWINDABLE_H

#include "cli/detect/sniff.h"

#include <stdatomic.h>

typedef struct haul_saved
{
    haul_source source;
    const char *path; /* NULL for standard input */
    int file;
    bool regular;
    uint64_t start; /* of a regular file's bytes: standard input may be part read */
    uint64_t size;  /* of a regular file */
    _Atomic uint64_t position;

    /* What a pipe has given while recording: the start in memory, the rest in a temporary file. */
    bool recording;
    bool drained;
    haul_buffer kept;
    int spill;
    uint64_t spilled;
} haul_saved;

bool haul_saved_open(haul_saved *saved, const char *path, haul_error *error);
void haul_saved_close(haul_saved *saved);

/* Starts over.  A pipe can do so once more only if again is set. */
bool haul_saved_rewind(haul_saved *saved, bool again, haul_error *error);

/* Gives up the descriptor until the next rewind, if it can be had again. */
void haul_saved_rest(haul_saved *saved);

#endif
