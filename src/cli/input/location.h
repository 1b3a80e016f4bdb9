/*
 * location.h: the one interface through which the bytes of an input come.
 *
 * A location is what a name on the command line stands for: a file, a folder, or a stream that can
 * be read only once.  The name selects a haul_location_routine; "-" is standard input.
 *
 * A function that fails sets errno, or words the cause with haul_set_cause().  Its caller prints
 * haul_cause(), as haul_throw_errno() does.
 *
 * A URL may hold a secret, so each argument goes through haul_public_name() before any other use.
 * The result opens the same file, and may be printed, stored and searched for a suffix.
 */
#ifndef HAUL_INPUT_LOCATION_H
#define HAUL_INPUT_LOCATION_H

#include "cli/common/text.h"
#include "cli/net/url.h"

#include <stdio.h>
#include <sys/types.h>
#include <time.h>

typedef enum haul_location_kind
{
    HAUL_LOCATION_STREAM, /* a pipe, a terminal or a device, which has only read() */
    HAUL_LOCATION_FILE,   /* it has a size and read_at(), and can be read again */
    HAUL_LOCATION_FOLDER
} haul_location_kind;

typedef struct haul_location_status
{
    haul_location_kind kind;
    uint64_t size;
    uint64_t device, inode;   /* both are equal for two names of one thing */
    struct timespec modified; /* with size and inode, shows that a file has changed */
} haul_location_status;

/* An open file or stream. */
typedef struct haul_location
{
    const struct haul_location_routine *routine;
    haul_location_status status; /* as of opening */
    int descriptor;              /* for a format that reads a local file itself; or -1 */
    bool is_standard_input;      /* it cannot be opened again, and its descriptor stays open */
    uint64_t start;              /* the bytes of standard input that another program has read */
    bool has_ranges;             /* it has no descriptor, but any part of it is cheap to read */
} haul_location;

/*
 * What one kind of storage implements.  haul_location_examine(), haul_location_list() and
 * haul_location_open() describe the first three operations.  docs/internals/input.md has the
 * recipe.
 */
typedef struct haul_location_routine
{
    bool (*examine)(const char *name, haul_location_status *status);
    bool (*list)(const char *folder, haul_strings *names);
    haul_location *(*open)(const char *name);

    /* Reads a stream as read() does, but fails with EAGAIN if nothing arrives for a moment. */
    ssize_t (*read)(haul_location *location, char *data, size_t size);

    /* Reads a file as pread() does, with offsets that count from `start`.  Any thread. */
    ssize_t (*read_at)(haul_location *location, char *data, size_t size, uint64_t offset);

    /* Releases and frees the location.  This also runs during a throw, so it must not throw. */
    void (*close)(haul_location *location);
} haul_location_routine;

/* Finds out what a name stands for, without opening it: opening a named pipe would wait. */
bool haul_location_examine(const char *name, haul_location_status *status);

/*
 * Appends the names of a folder's entries to `names`, in sorted order and without "." and "..".
 * The names lack the folder's own, and are from malloc.
 */
bool haul_location_list(const char *folder, haul_strings *names);

/* Opens a file or a stream, or returns NULL. */
haul_location *haul_location_open(const char *name);

/* Opens a file, but nothing else, for reading by stdio; or returns NULL.  Use fclose(). */
FILE *haul_location_open_stdio(const char *name);

/* Closes a haul_location, which may be NULL.  The type suits haul_resource_remember(). */
void haul_location_close(void *location);

/* Reads just `size` bytes of a file, and fails if it has fewer. */
bool haul_location_read_exactly(haul_location *location, char *data, size_t size, uint64_t offset);

/* Whether two examinations show the same file, with no sign that it has changed between them. */
static inline bool
haul_location_is_unchanged(const haul_location_status *then, const haul_location_status *now)
{
    return now->inode == then->inode && now->size == then->size &&
           now->modified.tv_sec == then->modified.tv_sec &&
           now->modified.tv_nsec == then->modified.tv_nsec;
}

#endif
