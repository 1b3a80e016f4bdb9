/*
 * atomic_file.c: a file is written without a name, so that even SIGKILL leaves nothing behind, and
 * is linked in at the end.  A file system that cannot do that gets a hidden name beside the real
 * one.
 *
 * An older file is replaced by rename() if the new one can be made its equal in owner, mode and
 * attributes.  Otherwise, or if it has other names, the finished file is copied into it.
 */
#include "cli/common/atomic_file.h"

#include "cli/common/interrupt.h"
#include "cli/common/text.h"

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
    int file;                 /* the descriptor that is written to */
    char *path;               /* the final name, with its symbolic links followed */
    haul_partial_file hidden; /* the name that file has or will have beside path; or NULL */
    bool unnamed;             /* file was opened with O_TMPFILE */
    int old_file;             /* the file that path already names, or -1 */
    bool copies;              /* file is copied into old_file at the end, and not renamed */
};

/* The directory that holds path, with a slash at its end; from malloc. */
static char *
directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash == NULL ? haul_string("./") : haul_string("%.*s", (int) (slash + 1 - path), path);
}

/* Whether the directory is one of /proc, whose links lead to open files rather than to names. */
static bool
is_in_proc(const char *directory)
{
    struct statfs system;

    return statfs(directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* The name that path's symbolic links end in, which need not exist.  Stops at a link of /proc. */
static char *
follow_links(const char *path, bool *in_proc)
{
    char *name = haul_string("%s", path);
    char target[PATH_MAX];
    ssize_t length;

    *in_proc = false;
    for (int i = 0; i < MOST_LINKS && !*in_proc; i++)
    {
        char *directory;

        if ((length = readlink(name, target, sizeof(target))) <= 0)
            break;
        directory = directory_of(name);
        *in_proc = is_in_proc(directory);
        if (!*in_proc)
        {
            free(name);
            name = haul_string("%s%.*s", target[0] == '/' ? "" : directory, (int) length, target);
        }
        free(directory);
    }
    return name;
}

/* The descriptor of this process that a link of /proc stands for, or -1. */
static int
own_descriptor(const char *link)
{
    char *directory = directory_of(link);
    char *theirs = realpath(directory, NULL);
    char *ours = realpath("/proc/self/fd", NULL);
    bool same = theirs != NULL && ours != NULL && strcmp(theirs, ours) == 0;

    free(ours);
    free(theirs);
    free(directory);
    return same ? (int) strtol(basename(link), NULL, 10) : -1;
}

/* Opens a file beside path.  False if the directory does not allow that. */
static bool
open_hidden(haul_atomic_file *output)
{
    char *directory = directory_of(output->path);
    mode_t mode = output->old_file >= 0 ? PRIVATE_MODE : NEW_FILE_MODE;

    output->hidden.path =
        haul_string("%s.pg_haul.%d.%p.partial", directory, (int) getpid(), (void *) output);
    haul_partial_file_watch(&output->hidden);

    /* Linking an unnamed file takes /proc. */
    if (access("/proc/self/fd", F_OK) == 0)
        output->file = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    output->unnamed = output->file >= 0;
    if (!output->unnamed)
        output->file = open(output->hidden.path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    free(directory);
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

    /* The directory may have handed down a list that the old file does not have. */
    (void) fremovexattr(to, "system.posix_acl_access");
    for (const char *name = names; copied && name - names < length; name += strlen(name) + 1)
    {
        ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);

        copied = size >= 0 && fsetxattr(to, name, value, (size_t) size, 0) == 0;
    }
    free(names);
    return copied;
}

/* Opens the file that is to replace an older one, and decides whether to rename or copy it. */
static void
prepare_replacement(haul_atomic_file *output, const struct stat *old)
{
    if (!open_hidden(output))
    {
        output->file = haul_scratch_file();
        output->copies = true;
    }
    else
        output->copies = old->st_nlink > 1 || fchown(output->file, old->st_uid, old->st_gid) != 0 ||
                         !copy_attributes(output->old_file, output->file) ||
                         fchmod(output->file, old->st_mode & ACCESSPERMS) != 0;
}

/*
 * Opens the output for a path, by what the path names now, or leaves output->file at -1.  Opening
 * an older file shows that the user may write to it; for a FIFO it waits for a reader.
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
    if (S_ISREG(old.st_mode) && !in_proc)
    {
        output->old_file = file;
        prepare_replacement(output, &old);
        return;
    }
    output->file = file;
    output->kind = S_ISFIFO(old.st_mode) && !in_proc ? HAUL_OUTPUT_FIFO : HAUL_OUTPUT_DEVICE;
}

static void
release_output(void *output)
{
    haul_atomic_file_discard(output);
}

haul_atomic_file *
haul_atomic_file_open(const char *path)
{
    haul_atomic_file *output = haul_alloc(1, sizeof(*output));
    bool standard = strcmp(path, "-") == 0;
    bool in_proc = false;
    int descriptor;

    *output = (haul_atomic_file){.file = -1, .old_file = -1};
    haul_resource_remember(output, release_output);
    output->path = standard ? haul_string("standard output") : follow_links(path, &in_proc);

    /* To open a descriptor's file anew would lose its position, and so what >> has kept. */
    descriptor = standard ? STDOUT_FILENO : in_proc ? own_descriptor(output->path) : -1;
    if (descriptor >= 0)
    {
        output->file = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
        output->kind = descriptor == STDOUT_FILENO ? HAUL_OUTPUT_STANDARD : HAUL_OUTPUT_DEVICE;
    }
    else
        open_named(output, path, in_proc);
    if (output->file < 0)
        haul_throw_errno("could not create \"%s\"", path);
    haul_resource_forget(output);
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
    haul_write_all(output->file, data, length, output->path);
}

/* A pipe that is ready takes PIPE_BUF bytes without blocking.  O_NONBLOCK would affect others. */
void
haul_atomic_file_write_interruptibly(haul_atomic_file *output, const char *data, size_t length)
{
    size_t most = output->kind == HAUL_OUTPUT_FILE ? length : PIPE_BUF;

    for (size_t done = 0; done < length; done += most)
    {
        do
            haul_check_failure();
        while (poll(&(struct pollfd){output->file, POLLOUT}, 1, HAUL_FAILURE_POLL_MILLISECONDS) ==
               0);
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

void
haul_atomic_file_sync(haul_atomic_file *output)
{
    if (output->kind == HAUL_OUTPUT_FILE &&
        !(output->copies ? reserve_room(output) : fsync(output->file) == 0))
        haul_throw_errno("could not write \"%s\"", output->path);
}

/* Errors are ignored: not every file system can sync a directory, and the file is in place. */
void
haul_sync_name(const char *path)
{
    char *name = directory_of(path);
    int directory = open(name, O_RDONLY | O_CLOEXEC);

    if (directory >= 0)
    {
        (void) fsync(directory);
        close(directory);
    }
    free(name);
}

/* Renames the file into place.  False if the old file is a mount point, which forbids that. */
static bool
give_name(const haul_atomic_file *output)
{
    char descriptor[32];

    (void) snprintf(descriptor, sizeof(descriptor), "/proc/self/fd/%d", output->file);
    if ((output->unnamed &&
         linkat(AT_FDCWD, descriptor, AT_FDCWD, output->hidden.path, AT_SYMLINK_FOLLOW) != 0) ||
        rename(output->hidden.path, output->path) != 0)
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
    haul_atomic_file_sync(output);
    if (output->kind == HAUL_OUTPUT_FILE && (output->copies || !give_name(output)))
        copy_into_old(output);
    haul_atomic_file_discard(output);
}

void
haul_atomic_file_discard(haul_atomic_file *output)
{
    if (output->hidden.path != NULL)
    {
        unlink(output->hidden.path);
        haul_partial_file_forget(&output->hidden);
    }
    close(output->file);
    if (output->old_file >= 0)
        close(output->old_file);
    free(output->hidden.path);
    free(output->path);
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
