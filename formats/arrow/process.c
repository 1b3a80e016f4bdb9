/*
 * process.c: starts, talks to and ends the helper process.
 *
 * The host has threads, so the helper is spawned, never forked.  It gets none of the host's
 * descriptors, environment, signal mask or ignored signals.  No wait here lasts longer than a
 * tenth of a second without a look for a cancel, and no write raises SIGPIPE.
 */
#include "plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "pg_haul_arrow"
#define MAX_ARGUMENTS 8
#define WAIT_MILLISECONDS 100

/* The more that the socket holds, the less each side waits.  The system may grant less. */
#define SOCKET_BYTES (4 << 20)

/* The program lies beside this library. */
static bool
find_program(char path[PATH_MAX])
{
    Dl_info library;
    const char *slash;

    if (dladdr(&arrow_this_dialect, &library) == 0 ||
        (slash = strrchr(library.dli_fname, '/')) == NULL)
        return false;
    return snprintf(path, PATH_MAX, "%.*s/" PROGRAM, (int) (slash - library.dli_fname),
                    library.dli_fname) < PATH_MAX &&
           access(path, X_OK) == 0;
}

bool
arrow_process_is_installed(const haul_host *host, haul_error *error)
{
    char path[PATH_MAX];

    if (find_program(path))
        return true;
    host->fail(error, HAUL_ERROR_UNSUPPORTED,
               "format \"%s\" needs Apache Arrow, and pg_haul was built without it",
               arrow_this_dialect.name);
    (void) snprintf(error->hint, sizeof(error->hint),
                    "Run \"scripts/arrow --install\" in pg_haul's source tree.");
    return false;
}

static bool
fail_system(const arrow_process *self, const char *what, int cause, haul_error *error)
{
    self->host->fail(error, HAUL_ERROR_IO, "could not %s the %s helper process", what,
                     arrow_this_dialect.title);
    error->system_errno = cause;
    return false;
}

/* Both descriptors are above WIRE_INPUT, so that neither is overwritten before it is moved. */
static int
plan_descriptors(posix_spawn_file_actions_t *actions, int socket, int input)
{
    int cause = posix_spawn_file_actions_adddup2(actions, socket, WIRE_SOCKET);

    if (cause == 0 && input >= 0)
        cause = posix_spawn_file_actions_adddup2(actions, input, WIRE_INPUT);
    for (int standard = STDIN_FILENO; cause == 0 && standard <= STDOUT_FILENO; standard++)
        cause = posix_spawn_file_actions_addopen(actions, standard, "/dev/null", O_RDWR, 0);
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
    /* Elsewhere the helper closes them itself, once its libraries have loaded. */
    if (cause == 0)
        cause = posix_spawn_file_actions_addclosefrom_np(actions, WIRE_INPUT + (input >= 0));
#endif
    return cause;
}

/* Returns an errno, or 0. */
static int
spawn(arrow_process *self, const char *const *arguments, int socket, int input)
{
    char path[PATH_MAX];
    const char *argv[MAX_ARGUMENTS] = {path, WIRE_VERSION};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    int cause;

    for (size_t i = 0; arguments[i] != NULL; i++)
        argv[i + 2] = arguments[i];
    if (!find_program(path))
        return ENOENT;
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
        cause = posix_spawn(&self->pid, path, &actions, &attributes, (char *const *) argv,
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
        return fail_system(self, "start", errno, error);
    for (int i = 0; i < 2; i++)
        (void) setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int));
    if ((theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, WIRE_INPUT + 1)) < 0 ||
        (input >= 0 && (file = fcntl(input, F_DUPFD_CLOEXEC, WIRE_INPUT + 1)) < 0))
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
    return fail_system(self, "start", cause, error);
}

/* It holds nothing that needs an orderly end.  Returns its wait status. */
static int
end_process(arrow_process *self)
{
    int status = 0;

    kill(self->pid, SIGKILL);
    while (waitpid(self->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(self->socket);
    self->pid = 0;
    return status;
}

void
arrow_process_stop(arrow_process *self)
{
    if (self->pid != 0)
        (void) end_process(self);
}

/* The socket closes only as the helper ends, by when its status is settled. */
static bool
fail_ended(arrow_process *self, haul_error *error)
{
    int status = end_process(self);

    return self->host->fail(error, HAUL_ERROR_IO, "the %s helper process %s %d",
                            arrow_this_dialect.title,
                            WIFSIGNALED(status) ? "was terminated by signal" : "exited with code",
                            WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

bool
arrow_process_confused(const arrow_process *self, haul_error *error)
{
    self->host->fail(error, HAUL_ERROR_DATA, "the %s helper process sent a malformed message",
                     arrow_this_dialect.title);
    return false;
}

/* Returns the events that have happened, perhaps none; or -1. */
static int
await(const arrow_process *self, short events, haul_stream *stream, haul_error *error)
{
    struct pollfd socket = {self->socket, events, 0};

    if (self->pid == 0 || stream->interrupted(stream))
        self->host->fail(error, HAUL_ERROR_IO, "the %s helper process was interrupted",
                         arrow_this_dialect.title);
    else if (poll(&socket, 1, WAIT_MILLISECONDS) >= 0 || errno == EINTR)
        return socket.revents;
    else
        fail_system(self, "wait for", errno, error);
    return -1;
}

bool
arrow_process_read(arrow_process *self, void *data, size_t length, haul_stream *stream,
                   haul_error *error)
{
    for (size_t done = 0; done < length;)
    {
        ssize_t got;

        if (await(self, POLLIN, stream, error) < 0)
            return false;
        got = recv(self->socket, (char *) data + done, length - done, MSG_DONTWAIT);
        if (got > 0)
            done += (size_t) got;
        else if (got == 0 || (errno != EAGAIN && errno != EINTR))
            return fail_ended(self, error);
    }
    return true;
}

/* The sentence may quote the file, so only printable ASCII of it is passed on. */
static bool
pass_on_error(arrow_process *self, size_t length, haul_stream *stream, haul_error *error)
{
    char text[200];

    length = length < sizeof(text) ? length : sizeof(text);
    if (!arrow_process_read(self, text, length, stream, error))
        return false;
    while (length > 0 && text[length - 1] == '\n')
        length--;
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~')
            text[i] = text[i] == '\n' ? ' ' : '?';
    return self->host->fail(error, self->writes ? HAUL_ERROR_IO : HAUL_ERROR_DATA,
                            "could not %s %s data: %.*s", self->writes ? "write" : "read",
                            arrow_this_dialect.title, (int) length, text);
}

static bool
pass_on_output(arrow_process *self, size_t length, haul_stream *stream, haul_error *error)
{
    char piece[1 << 16];

    while (length > 0)
    {
        size_t size = length < sizeof(piece) - HAUL_PADDING ? length : sizeof(piece) - HAUL_PADDING;

        if (!arrow_process_read(self, piece, size, stream, error) ||
            !stream->write(stream, piece, size, error))
            return false;
        length -= size;
    }
    return true;
}

/* Reads a header, and deals with the whole message if it is an error or output. */
static bool
take_message(arrow_process *self, wire_header *header, haul_stream *stream, haul_error *error)
{
    if (!arrow_process_read(self, header, sizeof(*header), stream, error))
        return false;
    if (header->length > WIRE_LONGEST || (header->word == WIRE_OUTPUT && !self->writes))
        return arrow_process_confused(self, error);
    if (header->word == WIRE_ERROR)
        return pass_on_error(self, header->length, stream, error);
    return header->word != WIRE_OUTPUT || pass_on_output(self, header->length, stream, error);
}

bool
arrow_process_listen(arrow_process *self, wire_header *header, haul_stream *stream,
                     haul_error *error)
{
    while (take_message(self, header, stream, error))
        if (header->word != WIRE_OUTPUT)
            return true;
    return false;
}

/* The helper sends each message whole before it reads again, so taking one cannot deadlock. */
bool
arrow_process_send(arrow_process *self, const void *data, size_t length, haul_stream *stream,
                   haul_error *error)
{
    for (size_t done = 0; done < length;)
    {
        int events = await(self, POLLIN | POLLOUT, stream, error);
        wire_header header;
        ssize_t sent;

        if (events < 0)
            return false;
        if (events & (POLLIN | POLLHUP | POLLERR))
        {
            if (!take_message(self, &header, stream, error))
                return false;
            if (header.word != WIRE_OUTPUT)
                return arrow_process_confused(self, error);
            continue;
        }
        sent = send(self->socket, (const char *) data + done, length - done,
                    MSG_DONTWAIT | MSG_NOSIGNAL);

        /* If the helper has just ended, the next round reads why. */
        if (sent < 0 && errno != EAGAIN && errno != EINTR && errno != EPIPE && errno != ECONNRESET)
            return fail_system(self, "write to", errno, error);
        done += sent > 0 ? (size_t) sent : 0;
    }
    return true;
}

bool
arrow_process_say(arrow_process *self, wire_word word, const wire_bytes *body, haul_stream *stream,
                  haul_error *error)
{
    wire_header header = {word, (uint32_t) body->length};

    if (body->failed)
        return arrow_fail_memory(self->host, error);
    return arrow_process_send(self, &header, sizeof(header), stream, error) &&
           arrow_process_send(self, body->data, body->length, stream, error);
}
