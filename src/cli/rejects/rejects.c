/*
 * rejects.c: the files of rejected rows, whose format docs/command.md describes.
 *
 * File 0 holds the reasons.  File 1 is the one that the user named, and holds rows just as they
 * were written, under their input's heading.  Rows from an input that is laid out differently go
 * to files 2 and up, so that each file can be loaded again.
 *
 * A load of one transaction publishes the files when it commits.  One that commits in steps
 * writes them in place, and the ledger keeps their lengths and checksums as of each commit.
 *
 * The user may also name a FIFO or a device, which is opened once and written directly.  No file
 * can lie beside a device, so it takes all the rows, and their reasons go to standard error.
 */
#include "cli/rejects/rejects.h"

#include "cli/common/atomic_file.h"
#include "cli/common/plugins.h"
#include "cli/input/record.h"
#include "cli/input/requote.h"
#include "cli/common/suffixes.h"
#include "core/format/registry.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define REASONS_VERSION 1

#define FLUSH_BYTES 65536

/* How much a file holds. */
typedef struct extent
{
    uint64_t bytes;
    uint64_t rows;
    unsigned long crc;
} extent;

typedef struct reject_file
{
    char *path;
    const haul_origin *origin; /* NULL for the reasons, and for a file that an earlier run began */
    haul_output *output;       /* or NULL, if it is written in place: */
    int file;
    haul_buffer pending;
    extent held;
} reject_file;

struct haul_rejects
{
    haul_load *load;
    pthread_mutex_t mutex;
    bool in_place;
    haul_output *direct; /* file 1, if that is no regular file */
    bool is_device;
    bool has_short_reasons; /* an earlier release began them, without the last two columns */
    reject_file *files;
    size_t count;
    char *first_fault;
    char *earlier_mark; /* of the run that this one resumes without its files */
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
    haul_die(status, "%s", haul_requote(describe(fault), NULL, 0));
}

/* The rows are saved as they were written, or as CSV, and never packed. */
static void
check_name(const char *path)
{
    size_t length = strlen(path);
    const haul_foreign_suffix *foreign = haul_find_foreign_suffix(path, length);
    const haul_format *format = haul_format_of_path(haul_plugin_folder(), path, length);

    if ((foreign != NULL && !foreign->is_loose) ||
        (format != NULL && format->reader != NULL && format->reader->fetch != NULL))
        haul_die(HAUL_EXIT_USAGE,
                 "--rejects cannot write what the name \"%s\" promises\n"
                 "hint: Rejected rows are saved uncompressed, as they were written or else as CSV.",
                 path);
}

haul_rejects *
haul_rejects_create(haul_load *load)
{
    const haul_request *request = &load->request;
    haul_rejects *rejects = haul_alloc(1, sizeof(*rejects));
    haul_output *output;

    rejects->load = load;
    rejects->in_place = (request->commit_every > 0 || request->resume) && !request->dry_run;
    pthread_mutex_init(&rejects->mutex, NULL);

    if (request->rejects == NULL)
        return rejects;
    check_name(request->rejects);

    /* A folder that cannot be written to should show now, not hours into the load. */
    output = haul_output_open(request->rejects);
    if (haul_output_kind_of(output) == HAUL_OUTPUT_FILE)
        haul_output_discard(output);
    else
    {
        rejects->direct = output;
        rejects->is_device = haul_output_kind_of(output) != HAUL_OUTPUT_FIFO;
    }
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
add_file(haul_rejects *rejects, extent kept)
{
    reject_file *file;

    rejects->files = haul_resize(rejects->files, rejects->count + 1, sizeof(*file));
    file = &rejects->files[rejects->count];
    *file = (reject_file){.path = path_of(rejects->load->request.rejects, rejects->count),
                          .held = kept};
    rejects->count++;
    if (rejects->direct != NULL && (rejects->count == 2 || rejects->is_device))
        file->output = rejects->direct;
    else if (!rejects->in_place)
        file->output = haul_output_open(file->path);
    else if ((file->file = open(file->path, O_CREAT | O_RDWR | O_APPEND | O_CLOEXEC, 0666)) < 0 ||
             ftruncate(file->file, (off_t) kept.bytes) != 0)
        haul_die_errno("could not create \"%s\"", file->path);
    else
        haul_sync_name(file->path);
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
    file->held.bytes += length;
    if (length > 0)
        file->held.crc = crc32_z(file->held.crc, (const Bytef *) data, length);
    if (file->pending.length >= FLUSH_BYTES)
        flush(file);
}

static bool
file_starts_with(const reject_file *file, const char *data, size_t length)
{
    char *start = haul_alloc(length, 1);
    bool same =
        pread(file->file, start, length, 0) == (ssize_t) length && memcmp(start, data, length) == 0;

    free(start);
    return same;
}

/* All that is known of an earlier run's file is how it starts. */
static bool
suits(const reject_file *file, const haul_origin *origin)
{
    const haul_buffer *heading = &origin->heading;

    if (file->origin != NULL)
        return strcmp(file->origin->layout, origin->layout) == 0 &&
               file->origin->heading.length == heading->length &&
               memcmp(file->origin->heading.data, heading->data, heading->length) == 0;
    return file_starts_with(file, heading->data, heading->length);
}

static reject_file *
file_for(haul_rejects *rejects, const haul_origin *origin)
{
    size_t number = 1;

    if (rejects->count == 0)
        append(add_file(rejects, (extent){0}), HAUL_REASONS_HEADING,
               rejects->is_device ? 0 : strlen(HAUL_REASONS_HEADING));
    while (number < rejects->count && !rejects->is_device &&
           !suits(&rejects->files[number], origin))
        number++;
    if (number == rejects->count)
        append(add_file(rejects, (extent){0}), origin->heading.data, origin->heading.length);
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

    /* A value's own U+FEFF must not pass for the file's byte-order mark. */
    if (file->held.bytes == 0 && length >= 3 && memcmp(row, "\xEF\xBB\xBF", 3) == 0)
        append(file, row, 3);
    append(file, row, length);
    if (rejects->is_device)
    {
        char *reason = describe(fault);

        haul_say("rejected: %s", reason);
        free(reason);
        return;
    }
    haul_putf(&line, "%d,", REASONS_VERSION);
    put_field(&line, fault->origin->name);
    haul_putf(&line, "%" PRIu64 ",", fault->line);
    put_field(&line, fault->column);
    put_field(&line, fault->state);
    put_field(&line, fault->message);
    put_field(&line, file->path);
    haul_putf(&line, "%" PRIu64 ",", ++file->held.rows);
    if (!rejects->has_short_reasons)
    {
        put_field(&line, file->held.rows == 1 ? fault->origin->options : NULL);
        put_field(&line, file->held.rows == 1 ? fault->origin->spellings : NULL);
    }
    line.data[line.length - 1] = '\n';
    append(&rejects->files[0], line.data, line.length);
    haul_buffer_free(&line);
}

void
haul_reject(haul_rejects *rejects, const haul_fault *fault, const char *row, size_t length)
{
    const haul_request *request = &rejects->load->request;
    haul_fault requoted = *fault;
    uint64_t count;

    if (request->rejects == NULL)
        haul_die_at(HAUL_EXIT_DATA, fault);
    requoted.message = haul_requote(fault->message, row, length);
    pthread_mutex_lock(&rejects->mutex);
    if (rejects->first_fault == NULL)
        rejects->first_fault = describe(&requoted);
    count = ++rejects->load->tally.rejected;
    if (request->max_rejects >= 0 && count > (uint64_t) request->max_rejects)
        haul_die(HAUL_EXIT_DATA,
                 "more rows are bad than the %" PRId64 " that --max-rejects allows\n"
                 "detail: The first is in %s",
                 request->max_rejects, rejects->first_fault);
    save(rejects, &requoted, row, length);
    pthread_mutex_unlock(&rejects->mutex);
    free((char *) requoted.message);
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
        if (rejects->files[i].output != rejects->direct)
            haul_output_publish(rejects->files[i].output);
}

haul_exit
haul_rejects_report(const haul_rejects *rejects)
{
    const char *path = rejects->load->request.rejects;
    struct stat older;

    if (rejects->is_device && rejects->count > 0)
        haul_warning("rows were rejected, and written to %s", path);
    else if (rejects->count > 0)
        haul_warning("rows were rejected: they are in %s, and the reasons in %s.reasons", path,
                     path);
    else if (path != NULL && rejects->direct == NULL && stat(path, &older) == 0 &&
             older.st_size > 0)
        haul_notice("no row was rejected; %s is from an earlier load", path);
    return rejects->count > 0 ? HAUL_EXIT_REJECTS : HAUL_EXIT_OK;
}

/* ---- Marks: "BYTES/ROWS/CRC " for each file, then the full path of file 1 ---- */

char *
haul_rejects_mark(const haul_rejects *rejects)
{
    haul_buffer mark = {0};
    char *path;

    if (!rejects->in_place || rejects->count == 0 || rejects->direct != NULL)
        return rejects->earlier_mark != NULL ? haul_string("%s", rejects->earlier_mark) : NULL;
    for (size_t i = 0; i < rejects->count; i++)
    {
        const extent *held = &rejects->files[i].held;

        haul_putf(&mark, "%" PRIu64 "/%" PRIu64 "/%08lx ", held->bytes, held->rows, held->crc);
    }
    path = realpath(rejects->files[1].path, NULL);
    if (path == NULL)
        haul_die_errno("could not find \"%s\" any more", rejects->files[1].path);
    haul_putf(&mark, "%s", path);
    free(path);
    return mark.data;
}

/* Reads the next extent of a mark, and moves past it.  False at the path. */
static bool
next_extent(const char **mark, extent *next)
{
    char *end;

    next->bytes = strtoull(*mark, &end, 10);
    if (end == *mark || *end != '/')
        return false;
    next->rows = strtoull(end + 1, &end, 10);
    if (*end != '/')
        return false;
    next->crc = strtoul(end + 1, &end, 16);
    *mark = end + (*end == ' ');
    return true;
}

static bool
starts_with(const char *path, extent start)
{
    FILE *file = fopen(path, "re");
    Bytef block[BUFSIZ];
    unsigned long crc = 0;
    size_t got;

    if (file == NULL)
        return false;
    while ((got = fread(block, 1, haul_min(sizeof(block), start.bytes), file)) > 0)
    {
        crc = crc32_z(crc, block, got);
        start.bytes -= got;
    }
    (void) fclose(file);
    return start.bytes == 0 && crc == start.crc;
}

/* The first of the mark's files that no longer holds what it did, from malloc; or NULL. */
static char *
find_changed(const char *path, const char *mark)
{
    extent next;

    for (size_t number = 0; next_extent(&mark, &next); number++)
    {
        char *file = path_of(path, number);

        if (!starts_with(file, next))
            return file;
        free(file);
    }
    return NULL;
}

static const char *
marked_path(const char *mark)
{
    extent next;

    while (next_extent(&mark, &next))
        continue;
    return mark;
}

/* A finished load's files may be replaced as any older ones are.  An unfinished one's may not. */
void
haul_rejects_resume(haul_rejects *rejects, const char *mark, bool unfinished)
{
    const haul_request *request = &rejects->load->request;
    char *full_path = request->rejects != NULL ? realpath(request->rejects, NULL) : NULL;
    bool named = full_path != NULL && strcmp(full_path, marked_path(mark)) == 0;
    char *changed = named ? find_changed(request->rejects, mark) : NULL;
    extent next;

    if (unfinished && named && request->dry_run)
        haul_die(HAUL_EXIT_REFUSED,
                 "--dry-run would replace the rows that an earlier run saved in %s\n"
                 "hint: Name another file with --rejects.",
                 request->rejects);
    if (unfinished && changed != NULL)
        haul_die(HAUL_EXIT_REFUSED,
                 "%s has changed since an earlier run of this load wrote it\n"
                 "hint: Move %s away, or name another file with --rejects.",
                 changed, request->rejects);
    if (unfinished && !named)
    {
        haul_warning("an earlier run of this load saved its rejected rows in %s, and this one "
                     "does not add to them",
                     marked_path(mark));
        rejects->earlier_mark = haul_string("%s", mark);
    }
    rejects->in_place |= unfinished && named;
    while (rejects->in_place && named && changed == NULL && next_extent(&mark, &next))
        add_file(rejects, next);
    rejects->has_short_reasons =
        rejects->count > 0 &&
        !file_starts_with(&rejects->files[0], HAUL_REASONS_HEADING, strlen(HAUL_REASONS_HEADING));
    free(changed);
    free(full_path);
}
