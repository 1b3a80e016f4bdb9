/*
 * process.c: starts and ends the program.
 *
 * The host has threads, so the program is spawned, never forked.  The program gets its socket and
 * its input, and keeps the host's standard error.  It keeps no other descriptor of the host's, and
 * gets none of the host's environment, signal mask or ignored signals.
 */
#include "plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "pg_haul_arrow"
#define MAX_ARGUMENTS 8

/* The more that the socket holds, the less each side waits.  The system may grant less. */
#define SOCKET_BYTES (4 << 20)

/* The program's file is in the same folder as this plug-in's. */
bool
arrow_process_init(arrow_process *self, const haul_host *host, bool writes, haul_error *error)
{
    Dl_info library;
    const char *slash;

    *self = (arrow_process){.host = host, .writes = writes};
    if (dladdr(&arrow_this_variant, &library) != 0 &&
        (slash = strrchr(library.dli_fname, '/')) != NULL &&
        snprintf(self->path, PATH_MAX, "%.*s/" PROGRAM, (int) (slash - library.dli_fname),
                 library.dli_fname) < PATH_MAX &&
        access(self->path, X_OK) == 0)
        return true;
    host->fail(error, HAUL_ERROR_UNSUPPORTED,
               "format \"%s\" needs Apache Arrow, and pg_haul was built without it",
               arrow_this_variant.name);
    (void) snprintf(error->hint, sizeof(error->hint),
                    "Run \"scripts/arrow --install\" in pg_haul's source tree.");
    return false;
}

bool
arrow_process_fail(const arrow_process *self, const char *what, int cause, haul_error *error)
{
    self->host->fail(error, HAUL_ERROR_IO, "could not %s the %s helper process", what,
                     arrow_this_variant.title);
    error->system_errno = cause;
    return false;
}

/*
 * Arranges the program's descriptors, and returns an errno or 0.  socket and input are above
 * PROGRAM_INPUT, so that neither is overwritten before it is moved.
 */
static int
plan_descriptors(posix_spawn_file_actions_t *actions, int socket, int input)
{
    int cause = posix_spawn_file_actions_adddup2(actions, socket, PROGRAM_SOCKET);

    if (cause == 0 && input >= 0)
        cause = posix_spawn_file_actions_adddup2(actions, input, PROGRAM_INPUT);
    for (int standard = STDIN_FILENO; cause == 0 && standard <= STDOUT_FILENO; standard++)
        cause = posix_spawn_file_actions_addopen(actions, standard, "/dev/null", O_RDWR, 0);
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
    /*
     * With other C libraries the program closes the remaining descriptors itself, once its
     * libraries have loaded.
     */
    if (cause == 0)
        cause = posix_spawn_file_actions_addclosefrom_np(actions, PROGRAM_INPUT + (input >= 0));
#endif
    return cause;
}

/* Starts the program with default signals and no environment.  Returns an errno, or 0. */
static int
spawn(arrow_process *self, const char *const *arguments, int socket, int input)
{
    const char *argv[MAX_ARGUMENTS] = {self->path, ARROW_PROTOCOL_VERSION};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    int cause;

    for (size_t i = 0; arguments[i] != NULL; i++)
        argv[i + 2] = arguments[i];
    if ((cause = posix_spawn_file_actions_init(&actions)) != 0)
        return cause;
    if ((cause = plan_descriptors(&actions, socket, input)) == 0 &&
        (cause = posix_spawnattr_init(&attributes)) == 0)
    {
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(&attributes, &signals);
        sigfillset(&signals);
        posix_spawnattr_setsigdefault(&attributes, &signals);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
        cause = posix_spawn(&self->pid, self->path, &actions, &attributes, (char *const *) argv,
                            (char *const[]){NULL});
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

bool
arrow_process_start(arrow_process *self, const char *const *arguments, int input, haul_error *error)
{
    int ends[2];
    int theirs;
    int file = -1;
    int cause;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return arrow_process_fail(self, "start", errno, error);
    for (int i = 0; i < 2; i++)
        (void) setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int));
    if ((theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, PROGRAM_INPUT + 1)) < 0 ||
        (input >= 0 && (file = fcntl(input, F_DUPFD_CLOEXEC, PROGRAM_INPUT + 1)) < 0))
        cause = errno;
    else
        cause = spawn(self, arguments, theirs, file);

    close(ends[1]);
    if (theirs >= 0)
        close(theirs);
    if (file >= 0)
        close(file);
    self->socket = ends[0];
    if (cause == 0)
        return true;
    self->pid = 0;
    close(ends[0]);
    return arrow_process_fail(self, "start", cause, error);
}

/* SIGKILL will do, since the program holds nothing that needs an orderly end. */
int
arrow_process_stop(arrow_process *self)
{
    int status = 0;

    if (self->pid == 0)
        return 0;
    kill(self->pid, SIGKILL);
    while (waitpid(self->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(self->socket);
    self->pid = 0;
    return status;
}
