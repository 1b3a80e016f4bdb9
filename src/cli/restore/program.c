/*
 * program.c: child processes.  A child's input and its messages are files in memory, so that only
 * its output is a pipe, and neither side can wait for the other on a second one.
 */
#include "cli/restore/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define READ_BYTES ((size_t) 64 << 10)

struct haul_program
{
    char *path;
    const char *name;
    bool is_verbose;
    pid_t pid;      /* 0 when there is no child to wait for */
    int streams[3]; /* the child's input, output and messages; -1 when closed */
    int output;     /* the reading end of streams[STDOUT_FILENO] */
};

static void
release_program(void *resource)
{
    haul_program *program = resource;

    if (program->pid > 0)
    {
        kill(program->pid, SIGKILL);
        waitpid(program->pid, NULL, 0);
    }
    for (size_t i = 0; i < haul_lengthof(program->streams); i++)
        if (program->streams[i] >= 0)
            close(program->streams[i]);
    if (program->output >= 0)
        close(program->output);
    free(program->path);
    free(program);
}

static void
open_streams(haul_program *program, const haul_buffer *input)
{
    int ends[2];

    if ((program->streams[STDIN_FILENO] = memfd_create("input", MFD_CLOEXEC)) < 0 ||
        (program->streams[STDERR_FILENO] = memfd_create("messages", MFD_CLOEXEC)) < 0 ||
        (input != NULL && pwrite(program->streams[STDIN_FILENO], input->data, input->length, 0) !=
                              (ssize_t) input->length) ||
        pipe2(ends, O_CLOEXEC) != 0)
        haul_throw_errno("could not prepare to run %s", program->name);
    program->output = ends[0];
    program->streams[STDOUT_FILENO] = ends[1];
}

/* Whether a list of "NAME=value" sets the same name as `setting` does. */
static bool
has_setting(const haul_strings *list, size_t count, const char *setting)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(list->items[i], setting, strcspn(setting, "=") + 1) == 0)
            return true;
    return false;
}

/* The child's environment, from malloc.  Its strings are not copied. */
static const char **
make_environment(const haul_program_call *call)
{
    haul_strings list = {0};
    size_t given;

    /* Only English messages can be told apart. */
    if (call->is_verbose)
        haul_strings_add(&list, "LC_ALL=C");
    for (const char *const *at = call->environment; at != NULL && *at != NULL; at++)
        haul_strings_add(&list, *at);
    given = list.count;
    for (char **at = environ; *at != NULL; at++)
        if (!has_setting(&list, given, *at))
            haul_strings_add(&list, *at);
    haul_strings_add(&list, NULL);
    return list.items;
}

/*
 * Turns the child into the program, or else writes errno to `complaints` and exits.  The parent may
 * have threads, so nothing here allocates or locks.
 */
static _Noreturn void
become_program(const haul_program *program, const haul_program_call *call, const char **environment,
               pid_t parent, int complaints)
{
    sigset_t none;
    int error;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    (void) signal(SIGPIPE, SIG_DFL);
    for (int i = 0; i < (int) haul_lengthof(program->streams); i++)
        dup2(program->streams[i], i);
    execvpe(program->path, (char *const *) call->arguments, (char *const *) environment);
    error = errno;
    _exit(write(complaints, &error, sizeof(error)) < 0 ? 126 : 127);
}

haul_program *
haul_program_start(const haul_program_call *call)
{
    haul_program *program = haul_alloc(1, sizeof(*program));
    const char **environment = make_environment(call);
    const char **arguments;
    haul_program_call full = *call;
    size_t count = 0;
    pid_t parent = getpid();
    int complaints[2];
    int error = 0;

    *program = (haul_program){.name = call->arguments[0],
                              .is_verbose = call->is_verbose,
                              .streams = {-1, -1, -1},
                              .output = -1};
    haul_resource_remember(program, release_program);
    program->path = call->bindir != NULL ? haul_string("%s/%s", call->bindir, program->name)
                                         : haul_string("%s", program->name);

    /* PostgreSQL's programs look for themselves by their first argument. */
    while (call->arguments[count++] != NULL)
        continue;
    arguments = memcpy(haul_alloc(count, sizeof(char *)), call->arguments, count * sizeof(char *));
    arguments[0] = program->path;
    full.arguments = arguments;

    open_streams(program, call->input);
    if (pipe2(complaints, O_CLOEXEC) != 0)
        haul_throw_errno("could not prepare to run %s", program->name);
    program->pid = fork();
    if (program->pid == 0)
        become_program(program, &full, environment, parent, complaints[1]);
    if (program->pid < 0)
        error = errno;
    close(complaints[1]);
    if (program->pid > 0 && read(complaints[0], &error, sizeof(error)) < 0)
        error = errno;
    close(complaints[0]);
    close(program->streams[STDOUT_FILENO]);
    program->streams[STDOUT_FILENO] = -1;
    free(arguments);
    free(environment);
    if (error != 0)
        haul_throw(HAUL_EXIT_FAILED,
                   "could not run %s: %s\nhint: Put PostgreSQL's programs on PATH, or name their "
                   "folder with --pg-bindir.",
                   program->path, strerror(error));
    return program;
}

size_t
haul_program_read(haul_program *program, char *data, size_t size)
{
    ssize_t got = read(program->output, data, size);

    if (got < 0)
        haul_throw_errno("could not read from %s", program->name);
    return (size_t) got;
}

/* Whether a line of a verbose program's is one of its warnings or errors. */
static bool
is_complaint(const haul_program *program, const char *line)
{
    static const char *const levels[] = {": error: ", ": warning: ", ": detail: ", ": hint: "};
    size_t length = strlen(program->name);

    for (size_t i = 0; i < haul_lengthof(levels); i++)
        if (strncmp(line, program->name, length) == 0 &&
            strncmp(line + length, levels[i], strlen(levels[i])) == 0)
            return true;
    return false;
}

/* Makes a warning of each line that the program has printed, or else adds the line to `kept`. */
static void
take_messages(haul_program *program, haul_buffer *kept)
{
    FILE *file = haul_need(fdopen(program->streams[STDERR_FILENO], "r"));
    char *line = NULL;
    size_t capacity = 0;

    program->streams[STDERR_FILENO] = -1;
    (void) fseeko(file, 0, SEEK_SET);
    while (getline(&line, &capacity, file) > 0)
    {
        line[strcspn(line, "\n")] = '\0';
        if (program->is_verbose && !is_complaint(program, line))
            continue;
        if (kept != NULL)
            haul_putf(kept, "\ndetail: %s", line);
        else
            haul_warning("%s", line);
    }
    free(line);
    (void) fclose(file);
}

void
haul_program_finish(haul_program *program)
{
    haul_buffer messages = {0};
    int status;

    if (waitpid(program->pid, &status, 0) < 0)
        haul_throw_errno("could not wait for %s", program->name);
    program->pid = 0;
    take_messages(program, status != 0 ? &messages : NULL);
    if (status != 0)
        haul_throw(HAUL_EXIT_FAILED, "%s %s %d%s", program->name,
                   WIFEXITED(status) ? "failed with status" : "was ended by signal",
                   WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
                   messages.data != NULL ? messages.data : "");
    haul_resource_forget(program);
    release_program(program);
}

void
haul_program_run(const haul_program_call *call, haul_buffer *output)
{
    haul_program *program = haul_program_start(call);
    size_t got;

    do
    {
        got = haul_program_read(program, haul_need(haul_buffer_reserve(output, READ_BYTES)),
                                READ_BYTES);
        output->length += got;
    } while (got > 0);
    output->data[output->length] = '\0';
    haul_program_finish(program);
}
