/*
 * atomic_file.h: files that appear under their name only once they are complete.
 */
#ifndef HAUL_COMMON_ATOMIC_FILE_H
#define HAUL_COMMON_ATOMIC_FILE_H

#include "cli/common/failure.h"

typedef struct haul_output haul_output;

/*
 * Opens what a shell's > would, and leaves links, owners and permissions as that does.  "-" is
 * standard output.  Like the calls below, this throws if it fails.
 */
haul_output *haul_output_open(const char *path);

typedef enum haul_output_kind
{
    HAUL_OUTPUT_FILE, /* the only kind that is not written directly */
    HAUL_OUTPUT_FIFO,
    HAUL_OUTPUT_DEVICE,  /* or an open descriptor, such as /dev/fd/3: nothing can lie beside it */
    HAUL_OUTPUT_STANDARD /* "-", or another name for standard output */
} haul_output_kind;

haul_output_kind haul_output_kind_of(const haul_output *output);
void haul_output_write(haul_output *output, const void *data, size_t length);

/* Makes sure that the disk has taken everything: after this, publishing needs no more space. */
void haul_output_sync(haul_output *output);

/* Syncs the file, puts it in the place of any other of its name, and frees output. */
void haul_output_publish(haul_output *output);

/* Drops the file and frees output, also after one of the calls above has thrown. */
void haul_output_discard(haul_output *output);

/* Lets a write that waits for a FIFO's reader notice another thread's failure. */
void haul_output_make_interruptible(haul_output *output);

/* Makes the name of a file that was just created outlast a crash. */
void haul_sync_name(const char *path);

/* An empty file with no name in $TMPDIR, open for reading and writing. */
int haul_scratch_file(void);

/* Calls write() until all is written, or throws.  name is for the message. */
void haul_write_all(int file, const void *data, size_t length, const char *name);

#endif
