/*
 * atomic_file.h: files that appear under their name only once they are complete.
 */
#ifndef HAUL_COMMON_ATOMIC_FILE_H
#define HAUL_COMMON_ATOMIC_FILE_H

#include "cli/common/failure.h"

typedef struct haul_atomic_file haul_atomic_file;

/*
 * Opens what a shell's > would, and leaves links, owners and permissions as that does. "-" is
 * standard output.  The caller must publish or discard the result, which is not a remembered
 * resource.
 *
 * Opening, writing, syncing and publishing all throw if they fail.
 */
haul_atomic_file *haul_atomic_file_open(const char *path);

/*
 * Creates a file under its name at once, for a folder that is itself held back.  Throws if the name
 * is taken.  Publishing only syncs the file, and discarding leaves it to be removed with the
 * folder.
 */
haul_atomic_file *haul_atomic_file_create(const char *path);

/* What another kind of storage implements; see haul_output_open().  Only `discard` never throws. */
typedef struct haul_atomic_file_routine
{
    void (*write)(void *state, const char *data, size_t length);
    void (*sync)(void *state);
    void (*publish)(void *state); /* with or without a sync before it */
    void (*discard)(void *state); /* frees the state, also after it has been published */
} haul_atomic_file_routine;

/* Returns a HAUL_OUTPUT_FILE that passes each call on to the routine. */
haul_atomic_file *haul_atomic_file_wrap(const haul_atomic_file_routine *routine, void *state);

typedef enum haul_atomic_file_kind
{
    HAUL_OUTPUT_FILE, /* a regular file; only this kind is held back until it is published */
    HAUL_OUTPUT_FIFO,

    /* A device, or an open descriptor such as /dev/fd/3; no other file can be created beside it. */
    HAUL_OUTPUT_DEVICE,

    HAUL_OUTPUT_STANDARD /* "-", or another name for standard output */
} haul_atomic_file_kind;

haul_atomic_file_kind haul_atomic_file_kind_of(const haul_atomic_file *output);
void haul_atomic_file_write(haul_atomic_file *output, const void *data, size_t length);

/* As above, but throws if another thread fails while this one waits for the reader of a pipe. */
void haul_atomic_file_write_interruptibly(haul_atomic_file *output, const char *data,
                                          size_t length);

/* Has the disk begin to take what is written so far, so that syncing has less to wait for. */
void haul_atomic_file_start_sync(haul_atomic_file *output);

/* Makes sure that the disk has taken everything: after this, publishing needs no more space. */
void haul_atomic_file_sync(haul_atomic_file *output);

/* Syncs the file, puts it in the place of any other of its name, and frees output. */
void haul_atomic_file_publish(haul_atomic_file *output);

/* Drops a haul_atomic_file and frees it, also after one of the calls above has thrown. */
void haul_atomic_file_discard(void *resource);

/* Syncs the directory of a new file, so that its name outlasts a crash.  Errors are ignored. */
void haul_sync_name(const char *path);

/*
 * Returns the descriptor, for reading and writing, of an empty unnamed file in $TMPDIR; or throws.
 */
int haul_scratch_file(void);

/* Calls write() until all is written, or throws.  name is for the message. */
void haul_write_all(int file, const void *data, size_t length, const char *name);

#endif
