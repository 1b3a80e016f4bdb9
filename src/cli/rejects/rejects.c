/*
 * rejects.c: the set of files that hold a load's rejected rows.
 *
 * File 0 holds the reasons.  File 1 is the one that the user named, and holds rows just as they
 * were written, under their input's heading (the bytes that must precede the rows, such as a header
 * line).  Rows from an input that is laid out differently go to files 2 and up, so that each file
 * can be loaded again.
 *
 * A load of one transaction publishes the files when it commits.  A load that may commit several
 * times writes them in place, under their final names, and the load history keeps their lengths and
 * checksums as of each commit.
 *
 * The user may also name a FIFO or a device, which is opened once and written directly.  No other
 * file can be created beside a device, so the device takes all the rows, and their reasons go to
 * standard error.
 */
#include "cli/rejects/rejects.h"

#include "cli/common/plugins.h"
#include "cli/common/suffixes.h"
#include "cli/input/record.h"
#include "cli/input/requote.h"
#include "cli/rejects/reject_file.h"
#include "cli/net/url.h"
#include "core/format/registry.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define REASONS_VERSION 1
#define REASONS_FILE 0
#define NAMED_FILE 1

struct haul_rejects
{
    haul_rejects_options options;
    bool in_place;            /* the files are written under their names, and not published */
    haul_atomic_file *direct; /* the named file, if that is no regular file */
    bool is_device;           /* `direct` is a device or a descriptor, not a FIFO */

    /* The file of reasons was begun by an earlier release, and lacks the last two columns. */
    bool has_short_reasons;

    /* The mark of the resumed run, if this run does not add to that run's files; or NULL. */
    char *earlier_mark;

    haul_origin *origins; /* newest first */
    haul_date_log *date_log;

    pthread_mutex_t mutex; /* guards the fields below */
    haul_reject_file *files;
    size_t file_count;
    uint64_t row_count;
    char *first_reason; /* the description of the first bad row, or NULL */
};

void
haul_rejects_free(void *resource)
{
    haul_rejects *rejects = resource;

    for (size_t i = 0; i < rejects->file_count; i++)
    {
        haul_reject_file *file = &rejects->files[i];

        if (file->output != NULL && file->output != rejects->direct)
            haul_atomic_file_discard(file->output);
        if (file->descriptor >= 0)
            close(file->descriptor);
        haul_buffer_free(&file->pending);
        free(file->path);
    }
    if (rejects->direct != NULL)
        haul_atomic_file_discard(rejects->direct);
    for (haul_origin *origin; (origin = rejects->origins) != NULL; free(origin))
    {
        rejects->origins = origin->older;
        haul_buffer_free(&origin->format.heading);
        free(origin->format.layout);
        free(origin->format.options);
        free(origin->format.spellings);
        haul_row_lines_release(origin->row_lines);
        free(origin->name);
    }
    free(rejects->date_log);
    free(rejects->first_reason);
    free(rejects->earlier_mark);
    free(rejects->files);
    free(rejects);
}

/*
 * Throws if the path's suffix promises something that rejects cannot be saved as: compression,
 * another program's format, or a format such as Parquet, whose rows have no bytes of their own.
 */
static void
check_suffix(const char *path)
{
    size_t length = strlen(path);
    const haul_foreign_suffix *foreign = haul_find_foreign_suffix(path, length);
    const haul_format *format = haul_format_of_path(haul_plugin_folder(), path, length);

    if ((foreign != NULL && !foreign->is_loose) ||
        (format != NULL && format->reader != NULL && format->reader->fetch != NULL))
        haul_throw(
            HAUL_EXIT_USAGE,
            "--rejects cannot write what the name \"%s\" promises\n"
            "hint: Rejected rows are saved uncompressed, as they were written or else as CSV.",
            path);
}

haul_rejects *
haul_rejects_create(const haul_rejects_options *options)
{
    haul_rejects *rejects = haul_alloc(1, sizeof(*rejects));
    haul_atomic_file *output;

    *rejects = (haul_rejects){.options = *options,
                              .in_place = options->in_steps && !options->dry_run,
                              .date_log = haul_date_log_create(),
                              .mutex = PTHREAD_MUTEX_INITIALIZER};
    haul_resource_remember(rejects, haul_rejects_free);
    if (options->path == NULL)
        return rejects;
    if (haul_is_remote_name(options->path))
        haul_throw_usage("--rejects takes a file on this machine");
    check_suffix(options->path);

    /* A folder that cannot be written to should show now, not hours into the load. */
    output = haul_atomic_file_open(options->path);
    if (haul_atomic_file_kind_of(output) == HAUL_OUTPUT_FILE)
        haul_atomic_file_discard(output);
    else
    {
        rejects->direct = output;
        rejects->is_device = haul_atomic_file_kind_of(output) != HAUL_OUTPUT_FIFO;
    }
    return rejects;
}

const haul_origin *
haul_rejects_add_input(haul_rejects *rejects, haul_row_reader *reader, const haul_column *columns)
{
    haul_origin *origin = haul_alloc(1, sizeof(*origin));

    *origin = (haul_origin){.name = haul_string("%s", reader->name),
                            .unit = reader->counts_lines ? "line" : "row",
                            .row_lines = haul_row_lines_share(reader->row_lines),
                            .format = haul_row_reader_rejects(reader, columns),
                            .date_log = rejects->date_log,
                            .older = rejects->origins};
    reader->date_log = rejects->date_log;
    return rejects->origins = origin;
}

/* ---- Reporting and saving rows ---- */

/* Returns 'FILE, line N, column "C": message', from malloc. */
static char *
describe_row(const haul_bad_row *row)
{
    haul_row_place place = haul_row_lines_find(row->origin->row_lines, row->line);
    haul_buffer text = {0};

    haul_putf(&text, "%s", row->origin->name);
    if (row->line > 0)
        haul_putf(&text, ", %s %" PRIu64, row->origin->unit, place.line);
    if (place.is_shared)
        haul_putf(&text, ", element %" PRIu64, row->line);
    if (row->error.column != NULL)
        haul_putf(&text, ", column \"%s\"", row->error.column);
    haul_putf(&text, ": %s", row->error.message);
    return text.data;
}

void
haul_throw_bad_row(const haul_bad_row *row)
{
    haul_throw(HAUL_EXIT_DATA, "%s",
               haul_date_log_requote(row->origin->date_log, describe_row(row), NULL, 0));
}

/* The path of the file of that number: bad.csv gives bad.csv.reasons, bad.csv, bad.2.csv, ... */
static char *
path_of(const char *path, size_t number)
{
    const char *dot = strrchr(basename(path), '.');
    size_t stem = dot != NULL ? (size_t) (dot - path) : strlen(path);

    if (number <= NAMED_FILE)
        return haul_string("%s%s", path, number == REASONS_FILE ? ".reasons" : "");
    return haul_string("%.*s.%zu%s", (int) stem, path, number, path + stem);
}

/* Opens the next file.  A file that is written in place is cut to the extent `kept`. */
static haul_reject_file *
add_file(haul_rejects *rejects, haul_file_extent kept)
{
    size_t number = rejects->file_count;
    haul_reject_file *file;

    rejects->files = haul_resize(rejects->files, number + 1, sizeof(*file));
    file = &rejects->files[number];
    *file = (haul_reject_file){
        .path = path_of(rejects->options.path, number), .descriptor = -1, .held = kept};
    rejects->file_count++;
    if (rejects->direct != NULL && (number == NAMED_FILE || rejects->is_device))
        file->output = rejects->direct;
    else if (rejects->in_place)
        haul_reject_file_open_in_place(file);
    else
        file->output = haul_atomic_file_open(file->path);
    return file;
}

/*
 * Whether rows of that format can go into the file.  For a file that an earlier run wrote, the
 * format is not known, so only the heading at its start is compared.
 */
static bool
suits_format(const haul_rejects *rejects, const haul_reject_file *file,
             const haul_reject_format *format)
{
    const haul_buffer *heading = &format->heading;

    if (file->origin == NULL)
        return !rejects->options.has_folders &&
               haul_reject_file_starts_with(file, heading->data, heading->length);
    return strcmp(file->origin->format.layout, format->layout) == 0 &&
           file->origin->format.heading.length == heading->length &&
           memcmp(file->origin->format.heading.data, heading->data, heading->length) == 0;
}

/* Finds or begins the file for an input's rows.  The first call also begins the reasons. */
static haul_reject_file *
file_for(haul_rejects *rejects, const haul_origin *origin)
{
    const haul_buffer *heading = &origin->format.heading;
    size_t number = NAMED_FILE;

    if (rejects->file_count == 0)
        haul_reject_file_append(add_file(rejects, (haul_file_extent){0}), HAUL_REASONS_HEADING,
                                rejects->is_device ? 0 : strlen(HAUL_REASONS_HEADING));
    while (number < rejects->file_count && !rejects->is_device &&
           !suits_format(rejects, &rejects->files[number], &origin->format))
        number++;
    if (number == rejects->file_count)
        haul_reject_file_append(add_file(rejects, (haul_file_extent){0}), heading->data,
                                heading->length);
    rejects->files[number].origin = origin;
    return &rejects->files[number];
}

/* Appends a CSV field and its comma.  Line ends become spaces, so each reason stays on one line. */
static void
put_field(haul_buffer *line, const char *text)
{
    size_t start = line->length;

    if (text != NULL)
        haul_put_double_quoted(line, text);
    for (size_t i = start; i < line->length; i++)
        if (line->data[i] == '\n' || line->data[i] == '\r')
            line->data[i] = ' ';
    haul_put(line, ",", 1);
}

/* Appends a row to its file, and its line to the reasons.  Needs the mutex. */
static void
save_row(haul_rejects *rejects, const haul_bad_row *row, const char *bytes, size_t length)
{
    haul_reject_file *file = file_for(rejects, row->origin);
    haul_buffer line = {0};

    /*
     * If the file would begin with a U+FEFF that is part of a value, a byte-order mark goes first,
     * so that a reader strips the mark and keeps the value.
     */
    if (file->held.bytes == 0 && length >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0)
        haul_reject_file_append(file, bytes, 3);
    haul_reject_file_append(file, bytes, length);
    if (rejects->is_device)
    {
        char *reason = describe_row(row);

        haul_notice_always("rejected: %s", reason);
        free(reason);
        return;
    }
    haul_putf(&line, "%d,", REASONS_VERSION);
    put_field(&line, row->origin->name);
    haul_putf(&line, "%" PRIu64 ",", haul_row_lines_find(row->origin->row_lines, row->line).line);
    put_field(&line, row->error.column);
    put_field(&line, row->error.state);
    put_field(&line, row->error.message);
    put_field(&line, file->path);
    haul_putf(&line, "%" PRIu64 ",", ++file->held.rows);
    if (!rejects->has_short_reasons)
    {
        put_field(&line, file->held.rows == 1 ? row->origin->format.options : NULL);
        put_field(&line, file->held.rows == 1 ? row->origin->format.spellings : NULL);
    }
    line.data[line.length - 1] = '\n';
    haul_reject_file_append(&rejects->files[REASONS_FILE], line.data, line.length);
    haul_buffer_free(&line);
}

static void
unlock(void *mutex)
{
    pthread_mutex_unlock(mutex);
}

void
haul_reject(haul_rejects *rejects, const haul_bad_row *row, const char *bytes, size_t length)
{
    int64_t most = rejects->options.most_rows;
    haul_bad_row requoted = *row;

    if (rejects->options.path == NULL)
        haul_throw_bad_row(row);
    requoted.error.message =
        haul_date_log_requote(rejects->date_log, row->error.message, bytes, length);
    pthread_mutex_lock(&rejects->mutex);
    haul_resource_remember(&rejects->mutex, unlock);

    /* Another thread may have thrown with a file half opened or half written. */
    haul_check_failure();
    if (rejects->row_count++ == 0)
        rejects->first_reason = describe_row(&requoted);
    if (most >= 0 && rejects->options.earlier_rows + rejects->row_count > (uint64_t) most)
        haul_throw(HAUL_EXIT_DATA,
                   "more rows are bad than the %" PRId64 " that --max-rejects allows\n"
                   "detail: The first %sis in %s",
                   most, rejects->options.earlier_rows > 0 ? "of this table " : "",
                   rejects->first_reason);
    save_row(rejects, &requoted, bytes, length);
    haul_resource_release(&rejects->mutex);
    free((char *) requoted.error.message);
}

void
haul_rejects_sync(haul_rejects *rejects)
{
    /* Every file is whole on disk before the first one gets its name. */
    for (size_t i = 0; i < rejects->file_count; i++)
        haul_reject_file_sync(&rejects->files[i]);
    for (size_t i = 0; !rejects->in_place && i < rejects->file_count; i++)
        if (rejects->files[i].output != rejects->direct)
        {
            haul_atomic_file_publish(rejects->files[i].output);
            rejects->files[i].output = NULL;
        }
}

uint64_t
haul_rejects_count(const haul_rejects *rejects)
{
    return rejects->row_count;
}

bool
haul_rejects_report(const haul_rejects *rejects)
{
    const char *path = rejects->options.path;
    struct stat older;

    if (rejects->is_device && rejects->file_count > 0)
        haul_warning("rows were rejected, and written to %s", path);
    else if (rejects->file_count > NAMED_FILE + 1 && rejects->options.has_folders)
        haul_warning("rows were rejected: they are in %zu files from %s to %s, and the reasons in "
                     "%s.reasons",
                     rejects->file_count - 1, path, rejects->files[rejects->file_count - 1].path,
                     path);
    else if (rejects->file_count > 0)
        haul_warning("rows were rejected: they are in %s, and the reasons in %s.reasons", path,
                     path);
    else if (path != NULL && rejects->direct == NULL && stat(path, &older) == 0 &&
             older.st_size > 0)
        haul_notice("no row was rejected; %s is from an earlier load", path);
    return rejects->file_count > 0;
}

/* ---- Marks: "BYTES/ROWS/CRC " for each file, then the full path of the named one ---- */

char *
haul_rejects_mark(const haul_rejects *rejects)
{
    haul_buffer mark = {0};
    char path[PATH_MAX];

    if (!rejects->in_place || rejects->file_count == 0 || rejects->direct != NULL)
        return rejects->earlier_mark != NULL ? haul_string("%s", rejects->earlier_mark) : NULL;
    for (size_t i = 0; i < rejects->file_count; i++)
    {
        const haul_file_extent *held = &rejects->files[i].held;

        haul_putf(&mark, "%" PRIu64 "/%" PRIu64 "/%08lx ", held->bytes, held->rows, held->crc);
    }
    if (realpath(rejects->options.path, path) == NULL)
        haul_throw_errno("could not find \"%s\" any more", rejects->options.path);
    haul_putf(&mark, "%s", path);
    return mark.data;
}

/* Reads the next extent of a mark, and moves past it.  False at the path. */
static bool
next_extent(const char **mark, haul_file_extent *next)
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

/*
 * Whether each file of the mark still begins with the bytes that it held then.  If `must` is set,
 * this throws instead of returning false.
 */
static bool
files_are_unchanged(const char *path, const char *mark, bool must)
{
    haul_file_extent next;
    bool same = true;

    for (size_t number = 0; same && next_extent(&mark, &next); number++)
    {
        char *file = path_of(path, number);

        same = haul_file_has_extent(file, next);
        if (!same && must)
            haul_throw(HAUL_EXIT_REFUSED,
                       "%s has changed since an earlier run of this load wrote it\n"
                       "hint: Move %s away, or name another file with --rejects.",
                       file, path);
        free(file);
    }
    return same;
}

void
haul_rejects_resume(haul_rejects *rejects, const char *mark, bool unfinished)
{
    const char *path = rejects->options.path;
    const char *marked_path = mark;
    char full_path[PATH_MAX];
    haul_file_extent next;

    while (next_extent(&marked_path, &next))
        continue;
    if (path == NULL || realpath(path, full_path) == NULL || strcmp(full_path, marked_path) != 0)
    {
        if (!unfinished)
            return;
        haul_warning("an earlier run of this load saved its rejected rows in %s, and this one "
                     "does not add to them",
                     marked_path);
        rejects->earlier_mark = haul_string("%s", mark);
        return;
    }
    if (unfinished && rejects->options.dry_run)
        haul_throw(HAUL_EXIT_REFUSED,
                   "--dry-run would replace the rows that an earlier run saved in %s\n"
                   "hint: Name another file with --rejects.",
                   path);
    rejects->in_place |= unfinished;
    if (rejects->in_place && files_are_unchanged(path, mark, unfinished))
        while (next_extent(&mark, &next))
            add_file(rejects, next);
    rejects->has_short_reasons =
        rejects->file_count > 0 &&
        !haul_reject_file_starts_with(&rejects->files[REASONS_FILE], HAUL_REASONS_HEADING,
                                      strlen(HAUL_REASONS_HEADING));
}
