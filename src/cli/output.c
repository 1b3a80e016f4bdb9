/*
 * output.c: a file is written without a name, so that even SIGKILL leaves nothing behind, and is
 * linked in at the end.  A file system that cannot do that gets a hidden name beside the real one.
 */
#include "cli/output.h"

#include "cli/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEW_FILE_MODE 0666

struct haul_output
{
    struct haul_output *volatile older;
    int file;
    char *path;
    char *hidden_path; /* NULL when writing directly */
    bool unnamed;
};

static haul_output *volatile unfinished;

/* With a slash at its end. */
static char *
directory_of(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash == NULL ? haul_string("./") : haul_string("%.*s", (int) (slash + 1 - path), path);
}

static void
open_hidden(haul_output *output)
{
    char *directory = directory_of(output->path);

    output->hidden_path =
        haul_string("%s.pg_haul.%d.%p.partial", directory, (int) getpid(), (void *) output);
    output->older = unfinished;
    unfinished = output;

    /* Linking an unnamed file takes /proc. */
    if (access("/proc/self/fd", F_OK) == 0)
        output->file = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, NEW_FILE_MODE);
    output->unnamed = output->file >= 0;
    if (!output->unnamed)
        output->file =
            open(output->hidden_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, NEW_FILE_MODE);
    free(directory);
}

haul_output *
haul_output_open(const char *path)
{
    haul_output *output = haul_alloc(1, sizeof(*output));
    struct stat old;
    bool standard = strcmp(path, "-") == 0;
    bool exists = !standard && stat(path, &old) == 0;

    /* It is a symbolic link's target that gets replaced. */
    output->path = exists && S_ISREG(old.st_mode) ? realpath(path, NULL) : NULL;
    if (output->path == NULL)
        output->path = haul_string("%s", standard ? "standard output" : path);
    output->file = -1;

    if (standard)
        output->file = dup(STDOUT_FILENO);
    else if (exists && !S_ISREG(old.st_mode))
        output->file = open(path, O_WRONLY | O_CLOEXEC);
    else
        open_hidden(output);
    if (output->file < 0 ||
        (exists && S_ISREG(old.st_mode) && fchmod(output->file, old.st_mode & ACCESSPERMS) != 0))
        haul_die_errno("could not create \"%s\"", path);
    return output;
}

void
haul_write_all(int file, const void *data, size_t length, const char *name)
{
    for (size_t done = 0; done < length;)
    {
        ssize_t count = write(file, (const char *) data + done, length - done);

        if (count < 0 && errno != EINTR)
            haul_die_errno("could not write \"%s\"", name);
        done += count > 0 ? (size_t) count : 0;
    }
}

void
haul_output_write(haul_output *output, const void *data, size_t length)
{
    haul_write_all(output->file, data, length, output->path);
}

void
haul_output_sync(haul_output *output)
{
    if (output->hidden_path != NULL && fsync(output->file) != 0)
        haul_die_errno("could not write \"%s\"", output->path);
}

/* Not every file system can sync a directory, and the file is in place either way. */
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

static void
give_name(const haul_output *output)
{
    char descriptor[32];

    (void) snprintf(descriptor, sizeof(descriptor), "/proc/self/fd/%d", output->file);
    if ((output->unnamed &&
         linkat(AT_FDCWD, descriptor, AT_FDCWD, output->hidden_path, AT_SYMLINK_FOLLOW) != 0) ||
        rename(output->hidden_path, output->path) != 0)
        haul_die_errno("could not create \"%s\"", output->path);
    haul_sync_name(output->path);
}

void
haul_output_publish(haul_output *output)
{
    haul_output_sync(output);
    if (output->hidden_path != NULL)
        give_name(output);
    haul_output_discard(output);
}

void
haul_output_discard(haul_output *output)
{
    if (output->hidden_path != NULL)
    {
        haul_output *volatile *link = &unfinished;

        unlink(output->hidden_path);
        while (*link != output)
            link = &(*link)->older;
        *link = output->older;
    }
    close(output->file);
    free(output->hidden_path);
    free(output->path);
    free(output);
}

void
haul_output_discard_all(void)
{
    for (const haul_output *output = unfinished; output != NULL; output = output->older)
        unlink(output->hidden_path);
}

int
haul_scratch_file(void)
{
    const char *directory = getenv("TMPDIR");
    char *path =
        haul_string("%s/pg_haul.XXXXXX", directory != NULL && *directory ? directory : "/tmp");
    int file = mkostemp(path, O_CLOEXEC);

    if (file < 0)
        haul_die_errno("could not create the temporary file \"%s\"", path);
    unlink(path);
    free(path);
    return file;
}
