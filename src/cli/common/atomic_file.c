/*
 * atomic_file.c: a file is written without a name, so that even SIGKILL leaves nothing behind, and
 * is linked in at the end.  A file system that cannot do that gets a hidden name beside the real
 * one.
 *
 * An older file is replaced by rename() if the new one can be made its equal in owner, mode and
 * attributes.  Otherwise, or if it has other names, the finished file is copied into it.
 */
#include "cli/common/atomic_file.h"

#include "cli/common/arena.h"
#include "cli/common/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define NEW_FILE_MODE 0666
#define PRIVATE_MODE 0600
#define COPY_BYTES ((size_t) 1 << 20)

/* How many symbolic links are followed: as many as the kernel does. */
#define MOST_LINKS 40

struct haul_atomic_file
{
    haul_atomic_file_kind kind;
    int file;          /* the descriptor that is written to */
    const char *path;  /* the final name, with its symbolic links followed */
    char *hidden;      /* a temporary name for `file` beside path; or NULL */
    bool unnamed;      /* `file` was opened with O_TMPFILE */
    int old_file;      /* the file that path already names, or -1 */
    bool copies;       /* `file` is copied into old_file at the end, and not renamed */
    bool is_in_place;  /* `file` was created under its final name */
    haul_arena memory; /* holds the names */

    /* For a file in another kind of storage, which uses none of the above but `kind`. */
    const haul_atomic_file_routine *routine;
    void *state;
};

/* The directory that holds path, with a slash at its end. */
static const char *
directory_of(haul_arena *memory, const char *path)
{
    size_t length = (size_t) (basename(path) - path);

    return length == 0 ? "./" : haul_arena_text(memory, path, length);
}

/*
 * Follows the symbolic links of output->path, and sets the path to their end, which need not exist.
 * Returns NULL, unless it meets a link in /proc.  Such a link leads to an open file and not to a
 * name, so this stops there and returns the link's directory.
 */
static const char *
follow_links(haul_atomic_file *output)
{
    char target[PATH_MAX];
    ssize_t length;

    for (int i = 0; i < MOST_LINKS && (length = readlink(output->path, target, sizeof(target))) > 0;
         i++)
    {
        const char *directory = directory_of(&output->memory, output->path);
        struct statfs system;

        if (statfs(directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
            return directory;
        output->path = haul_arena_format(&output->memory, "%s%.*s",
                                         target[0] == '/' ? "" : directory, (int) length, target);
    }
    return NULL;
}

/* Whether a directory of /proc is the one that lists this process's descriptors. */
static bool
lists_own_descriptors(const char *directory)
{
    char theirs[PATH_MAX], ours[PATH_MAX];

    return realpath(directory, theirs) != NULL && realpath("/proc/self/fd", ours) != NULL &&
           strcmp(theirs, ours) == 0;
}

/*
 * Creates output->file in the directory of output->path, without a name if possible, and chooses
 * its hidden name.  Returns false if the file cannot be created.
 */
static bool
open_hidden(haul_atomic_file *output)
{
    const char *directory = directory_of(&output->memory, output->path);
    mode_t mode = output->old_file >= 0 ? PRIVATE_MODE : NEW_FILE_MODE;

    output->hidden = haul_arena_format(&output->memory, "%s.pg_haul.%d.%p.partial", directory,
                                       (int) getpid(), (void *) output);
    haul_need(haul_interrupt_watch_file(output->hidden));

    /* Linking an unnamed file takes /proc. */
    if (access("/proc/self/fd", F_OK) == 0)
        output->file = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    output->unnamed = output->file >= 0;
    if (!output->unnamed)
        output->file = open(output->hidden, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    return output->file >= 0;
}

/* Gives `to` the extended attributes of `from`, among which is its access control list. */
static bool
copy_attributes(int from, int to)
{
    char *names = haul_alloc(XATTR_LIST_MAX + XATTR_SIZE_MAX, 1);
    char *value = names + XATTR_LIST_MAX;
    ssize_t length = flistxattr(from, names, XATTR_LIST_MAX);
    bool copied = length >= 0 || errno == ENOTSUP;

    /* The new file may have inherited an access control list that the old file does not have. */
    (void) fremovexattr(to, "system.posix_acl_access");
    for (const char *name = names; copied && name - names < length; name += strlen(name) + 1)
    {
        ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);

        copied = size >= 0 && fsetxattr(to, name, value, (size_t) size, 0) == 0;
    }
    free(names);
    return copied;
}

/*
 * Opens the output in the way that suits what the path names now: nothing, a regular file, a FIFO
 * or a device.  On failure, output->file stays -1.  in_proc says that the path leads to a link in
 * /proc.
 *
 * An existing file is opened even if it will be replaced, to prove that the user may write to it.
 * For a FIFO, that waits for a reader.
 */
static void
open_named(haul_atomic_file *output, const char *path, bool in_proc)
{
    int file = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC | (in_proc ? O_TRUNC : 0));
    struct stat old;

    if (file < 0 && errno == ENOENT)
        (void) open_hidden(output);
    if (file < 0 || fstat(file, &old) != 0)
        return;
    if (!S_ISREG(old.st_mode) || in_proc)
    {
        output->file = file;
        output->kind = S_ISFIFO(old.st_mode) && !in_proc ? HAUL_OUTPUT_FIFO : HAUL_OUTPUT_DEVICE;
        return;
    }
    output->old_file = file;
    output->copies = !open_hidden(output) || old.st_nlink > 1 ||
                     fchown(output->file, old.st_uid, old.st_gid) != 0 ||
                     !copy_attributes(file, output->file) ||
                     fchmod(output->file, old.st_mode & ACCESSPERMS) != 0;
    if (output->file < 0)
        output->file = haul_scratch_file();
}

haul_atomic_file *
haul_atomic_file_open(const char *path)
{
    haul_atomic_file *output = haul_alloc(1, sizeof(*output));
    bool standard = strcmp(path, "-") == 0;
    const char *in_proc;

    *output = (haul_atomic_file){.file = -1, .old_file = -1};
    haul_resource_remember(output, haul_atomic_file_discard);
    output->path = haul_arena_format(&output->memory, "%s", standard ? "standard output" : path);
    in_proc = standard ? NULL : follow_links(output);

    /* The descriptor is duplicated: opening its file anew would overwrite what ">>" has kept. */
    if (standard || (in_proc != NULL && lists_own_descriptors(in_proc)))
    {
        int descriptor = standard ? STDOUT_FILENO : (int) strtol(basename(output->path), NULL, 10);

        output->file = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
        output->kind = descriptor == STDOUT_FILENO ? HAUL_OUTPUT_STANDARD : HAUL_OUTPUT_DEVICE;
    }
    else
        open_named(output, path, in_proc != NULL);
    if (output->file < 0)
        haul_throw_errno("could not create \"%s\"", path);
    haul_resource_forget(output);
    return output;
}

haul_atomic_file *
haul_atomic_file_create(const char *path)
{
    haul_atomic_file *output = haul_alloc(1, sizeof(*output));

    *output = (haul_atomic_file){.file = -1, .old_file = -1, .is_in_place = true};
    haul_resource_remember(output, haul_atomic_file_discard);
    output->path = haul_arena_format(&output->memory, "%s", path);
    output->file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE);
    if (output->file < 0)
        haul_throw_errno("could not create \"%s\"", path);
    haul_resource_forget(output);
    return output;
}

haul_atomic_file *
haul_atomic_file_wrap(const haul_atomic_file_routine *routine, void *state)
{
    haul_atomic_file *output = haul_alloc(1, sizeof(*output));

    *output = (haul_atomic_file){.file = -1, .old_file = -1, .routine = routine, .state = state};
    return output;
}

haul_atomic_file_kind
haul_atomic_file_kind_of(const haul_atomic_file *output)
{
    return output->kind;
}

void
haul_write_all(int file, const void *data, size_t length, const char *name)
{
    for (size_t done = 0; done < length;)
    {
        ssize_t count = write(file, (const char *) data + done, length - done);

        if (count < 0 && errno != EINTR)
            haul_throw_errno("could not write \"%s\"", name);
        done += count > 0 ? (size_t) count : 0;
    }
}

void
haul_atomic_file_write(haul_atomic_file *output, const void *data, size_t length)
{
    if (output->routine != NULL)
        output->routine->write(output->state, data, length);
    else
        haul_write_all(output->file, data, length, output->path);
}

/*
 * A pipe that is ready takes PIPE_BUF bytes without blocking.  O_NONBLOCK is not used, because it
 * would also affect other processes that share the open file.
 */
void
haul_atomic_file_write_interruptibly(haul_atomic_file *output, const char *data, size_t length)
{
    size_t most = output->kind == HAUL_OUTPUT_FILE ? length : PIPE_BUF;

    for (size_t done = 0; done < length; done += most)
    {
        do
            haul_check_failure();
        while (output->routine == NULL && poll(&(struct pollfd){output->file, POLLOUT}, 1,
                                               HAUL_FAILURE_POLL_MILLISECONDS) == 0);
        haul_atomic_file_write(output, data + done, haul_min(length - done, most));
    }
}

/* Takes the room that the old file needs for the copy, where the file system can do that. */
static bool
reserve_room(const haul_atomic_file *output)
{
    off_t size = lseek(output->file, 0, SEEK_CUR);

    return size == 0 || fallocate(output->old_file, FALLOC_FL_KEEP_SIZE, 0, size) == 0 ||
           errno == EOPNOTSUPP;
}

/* Errors are ignored, since fsync() reports them. */
void
haul_atomic_file_start_sync(haul_atomic_file *output)
{
    if (output->kind == HAUL_OUTPUT_FILE && !output->copies && output->routine == NULL)
        (void) sync_file_range(output->file, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void
haul_atomic_file_sync(haul_atomic_file *output)
{
    if (output->routine != NULL)
        output->routine->sync(output->state);
    else if (output->kind == HAUL_OUTPUT_FILE &&
             !(output->copies ? reserve_room(output) : fsync(output->file) == 0))
        haul_throw_errno("could not write \"%s\"", output->path);
}

/* Errors are ignored: not every file system can sync a directory, and the file is in place. */
void
haul_sync_name(const char *path)
{
    haul_arena memory = {0};
    int directory = open(directory_of(&memory, path), O_RDONLY | O_CLOEXEC);

    if (directory >= 0)
    {
        (void) fsync(directory);
        close(directory);
    }
    haul_arena_free(&memory);
}

/* Renames the file into place.  False if the old file is a mount point, which forbids that. */
static bool
give_name(const haul_atomic_file *output)
{
    char descriptor[32];

    (void) snprintf(descriptor, sizeof(descriptor), "/proc/self/fd/%d", output->file);
    if ((output->unnamed &&
         linkat(AT_FDCWD, descriptor, AT_FDCWD, output->hidden, AT_SYMLINK_FOLLOW) != 0) ||
        rename(output->hidden, output->path) != 0)
    {
        if (output->old_file >= 0 && errno == EBUSY)
            return false;
        haul_throw_errno("could not create \"%s\"", output->path);
    }
    haul_sync_name(output->path);
    return true;
}

/* Overwrites the older file with the finished one. */
static void
copy_into_old(const haul_atomic_file *output)
{
    char *block = haul_alloc(COPY_BYTES, 1);
    off_t size = 0;
    ssize_t got;

    for (; (got = pread(output->file, block, COPY_BYTES, size)) > 0; size += got)
        haul_write_all(output->old_file, block, (size_t) got, output->path);
    if (got < 0 || ftruncate(output->old_file, size) != 0 || fsync(output->old_file) != 0)
        haul_throw_errno("could not write \"%s\"", output->path);
    free(block);
}

void
haul_atomic_file_publish(haul_atomic_file *output)
{
    if (output->routine != NULL)
        output->routine->publish(output->state);
    else
    {
        haul_atomic_file_sync(output);
        if (output->kind == HAUL_OUTPUT_FILE && !output->is_in_place &&
            (output->copies || !give_name(output)))
            copy_into_old(output);
    }
    haul_atomic_file_discard(output);
}

void
haul_atomic_file_discard(void *resource)
{
    haul_atomic_file *output = resource;

    if (output->routine != NULL)
        output->routine->discard(output->state);
    if (output->hidden != NULL)
        unlink(output->hidden);
    haul_interrupt_forget(output->hidden);
    if (output->file >= 0)
        close(output->file);
    if (output->old_file >= 0)
        close(output->old_file);
    haul_arena_free(&output->memory);
    free(output);
}

int
haul_scratch_file(void)
{
    const char *directory = getenv("TMPDIR");
    char *path =
        haul_string("%s/pg_haul.XXXXXX", directory != NULL && *directory ? directory : "/tmp");
    int file = mkostemp(path, O_CLOEXEC);

    if (file < 0)
        haul_throw_errno("could not create the temporary file \"%s\"", path);
    unlink(path);
    free(path);
    return file;
}
