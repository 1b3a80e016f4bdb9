/*
 * rejects.c: the files of rejected rows, whose format docs/command.md describes.
 *
 * File 0 holds the reasons.  File 1 is the one that the user named, and holds rows just as they
 * were written, under their input's heading.  Rows from an input that is laid out differently go
 * to files 2 and up, so that each file can be loaded again.
 *
 * A load of one transaction publishes the files when it commits.  One that commits in steps
 * writes them in place, and the ledger keeps their lengths as of each commit.
 */
#include "cli/load/rejects.h"

#include "cli/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REASONS_VERSION 1
#define REASONS_HEADING "version,file,line,column,sqlstate,reason,saved_in,saved_row\n"

#define FLUSH_BYTES 65536

typedef struct reject_file
{
    char *path;
    const haul_origin *origin; /* NULL for the reasons, and for a file that an earlier run began */
    haul_output *output;       /* or NULL, if it is written in place: */
    int file;
    haul_buffer pending;
    uint64_t bytes;
    uint64_t rows;
} reject_file;

struct haul_rejects
{
    haul_load *load;
    pthread_mutex_t mutex;
    bool in_place;
    reject_file *files;
    size_t count;
    char *first_fault;
};

static char *
describe(const haul_fault *fault)
{
    haul_buffer text = {0};

    haul_putf(&text, "%s", fault->origin->name);
    if (fault->line > 0)
        haul_putf(&text, ", %s %" PRIu64, fault->origin->unit, fault->line);
    if (fault->column != NULL)
        haul_putf(&text, ", column \"%s\"", fault->column);
    haul_putf(&text, ": %s", fault->message);
    return text.data;
}

void
haul_die_at(haul_exit status, const haul_fault *fault)
{
    haul_die(status, "%s", describe(fault));
}

haul_rejects *
haul_rejects_create(haul_load *load)
{
    const haul_request *request = &load->request;
    haul_rejects *rejects = haul_alloc(1, sizeof(*rejects));

    rejects->load = load;
    rejects->in_place = (request->commit_every > 0 || request->resume) && !request->dry_run;
    pthread_mutex_init(&rejects->mutex, NULL);

    /* A folder that cannot be written to should show now, not hours into the load. */
    if (request->rejects != NULL)
        haul_output_discard(haul_output_open(request->rejects));
    return rejects;
}

/* bad.csv gives bad.csv.reasons, bad.csv, bad.2.csv and so on. */
static char *
path_of(const char *path, size_t number)
{
    const char *slash = strrchr(path, '/');
    const char *dot = strrchr(slash != NULL ? slash : path, '.');
    size_t stem = dot != NULL ? (size_t) (dot - path) : strlen(path);

    if (number <= 1)
        return haul_string("%s%s", path, number == 0 ? ".reasons" : "");
    return haul_string("%.*s.%zu%s", (int) stem, path, number, path + stem);
}

static reject_file *
add_file(haul_rejects *rejects, uint64_t kept_bytes)
{
    reject_file *file;

    rejects->files = haul_resize(rejects->files, rejects->count + 1, sizeof(*file));
    file = &rejects->files[rejects->count];
    *file = (reject_file){.path = path_of(rejects->load->request.rejects, rejects->count),
                          .bytes = kept_bytes};
    rejects->count++;
    if (!rejects->in_place)
        file->output = haul_output_open(file->path);
    else if ((file->file = open(file->path, O_CREAT | O_RDWR | O_APPEND | O_CLOEXEC, 0666)) < 0 ||
             ftruncate(file->file, (off_t) kept_bytes) != 0)
        haul_die_errno("could not create \"%s\"", file->path);
    return file;
}

static void
flush(reject_file *file)
{
    if (file->output != NULL)
        haul_output_write(file->output, file->pending.data, file->pending.length);
    else
        haul_write_all(file->file, file->pending.data, file->pending.length, file->path);
    haul_buffer_reset(&file->pending, (size_t) 4 * FLUSH_BYTES);
}

static void
append(reject_file *file, const char *data, size_t length)
{
    haul_put(&file->pending, data, length);
    file->bytes += length;
    if (file->pending.length >= FLUSH_BYTES)
        flush(file);
}

/* All that is known of an earlier run's file is how it starts. */
static bool
suits(const reject_file *file, const haul_origin *origin)
{
    const haul_buffer *heading = &origin->heading;
    char *start;
    bool same;

    if (file->origin != NULL)
        return strcmp(file->origin->layout, origin->layout) == 0 &&
               file->origin->heading.length == heading->length &&
               memcmp(file->origin->heading.data, heading->data, heading->length) == 0;
    start = haul_alloc(heading->length, 1);
    same = pread(file->file, start, heading->length, 0) == (ssize_t) heading->length &&
           memcmp(start, heading->data, heading->length) == 0;
    free(start);
    return same;
}

static reject_file *
file_for(haul_rejects *rejects, const haul_origin *origin)
{
    size_t number = 1;

    if (rejects->count == 0)
        append(add_file(rejects, 0), REASONS_HEADING, strlen(REASONS_HEADING));
    while (number < rejects->count && !suits(&rejects->files[number], origin))
        number++;
    if (number == rejects->count)
        append(add_file(rejects, 0), origin->heading.data, origin->heading.length);
    rejects->files[number].origin = origin;
    return &rejects->files[number];
}

/* A CSV field and its comma.  Each reason stays on one line. */
static void
put_field(haul_buffer *line, const char *text)
{
    size_t start = line->length;

    if (text != NULL)
        haul_put_name(line, text);
    for (size_t i = start; i < line->length; i++)
        if (line->data[i] == '\n' || line->data[i] == '\r')
            line->data[i] = ' ';
    haul_put(line, ",", 1);
}

static void
save(haul_rejects *rejects, const haul_fault *fault, const char *row, size_t length)
{
    reject_file *file = file_for(rejects, fault->origin);
    haul_buffer line = {0};

    append(file, row, length);
    haul_putf(&line, "%d,", REASONS_VERSION);
    put_field(&line, fault->origin->name);
    haul_putf(&line, "%" PRIu64 ",", fault->line);
    put_field(&line, fault->column);
    put_field(&line, fault->state);
    put_field(&line, fault->message);
    put_field(&line, file->path);
    haul_putf(&line, "%" PRIu64 "\n", ++file->rows);
    append(&rejects->files[0], line.data, line.length);
    haul_buffer_free(&line);
}

void
haul_reject(haul_rejects *rejects, const haul_fault *fault, const char *row, size_t length)
{
    const haul_request *request = &rejects->load->request;
    uint64_t count;

    if (request->rejects == NULL)
        haul_die_at(HAUL_EXIT_DATA, fault);
    pthread_mutex_lock(&rejects->mutex);
    if (rejects->first_fault == NULL)
        rejects->first_fault = describe(fault);
    count = ++rejects->load->tally.rejected;
    if (request->max_rejects >= 0 && count > (uint64_t) request->max_rejects)
        haul_die(HAUL_EXIT_DATA,
                 "more rows are bad than the %" PRId64 " that --max-rejects allows\n"
                 "detail: The first is in %s",
                 request->max_rejects, rejects->first_fault);
    save(rejects, fault, row, length);
    pthread_mutex_unlock(&rejects->mutex);
}

void
haul_rejects_secure(haul_rejects *rejects)
{
    /* Every file is whole on disk before the first one gets its name. */
    for (size_t i = 0; i < rejects->count; i++)
    {
        reject_file *file = &rejects->files[i];

        flush(file);
        if (file->output != NULL)
            haul_output_sync(file->output);
        else if (fsync(file->file) != 0)
            haul_die_errno("could not write \"%s\"", file->path);
    }
    for (size_t i = 0; !rejects->in_place && i < rejects->count; i++)
        haul_output_publish(rejects->files[i].output);
}

bool
haul_rejects_any(const haul_rejects *rejects)
{
    return rejects->count > 0;
}

/* "BYTES/ROWS " for each file, then the full path of file 1. */
char *
haul_rejects_mark(const haul_rejects *rejects)
{
    haul_buffer mark = {0};
    char *path;

    if (!rejects->in_place || rejects->count == 0)
        return NULL;
    for (size_t i = 0; i < rejects->count; i++)
        haul_putf(&mark, "%" PRIu64 "/%" PRIu64 " ", rejects->files[i].bytes,
                  rejects->files[i].rows);
    path = realpath(rejects->files[1].path, NULL);
    if (path == NULL)
        haul_die_errno("could not find \"%s\" any more", rejects->files[1].path);
    haul_putf(&mark, "%s", path);
    free(path);
    return mark.data;
}

/* Whether the mark is of the files that this run would write, and they are all still there. */
static bool
mark_holds(const char *path, const char *mark)
{
    char *full_path = realpath(path, NULL);
    bool holds = full_path != NULL;

    for (size_t number = 0; holds && *mark != '/'; number++)
    {
        char *file = path_of(path, number);
        struct stat status;

        holds = stat(file, &status) == 0 && status.st_size >= strtoll(mark, NULL, 10) &&
                (mark = strchr(mark, ' ')) != NULL && *++mark != '\0';
        free(file);
    }
    holds = holds && strcmp(mark, full_path) == 0;
    free(full_path);
    return holds;
}

void
haul_rejects_resume(haul_rejects *rejects, const char *mark)
{
    const char *path = rejects->load->request.rejects;

    if (path == NULL || !rejects->in_place || !mark_holds(path, mark))
        return;
    while (*mark != '/')
    {
        char *end;
        reject_file *file = add_file(rejects, strtoull(mark, &end, 10));

        file->rows = strtoull(end + 1, &end, 10);
        mark = end + 1;
    }
}
