/*
 * input.c: hands the input to the program, and learns its schema.
 *
 * Parquet and Arrow files are read from their end, so an input that is not a plain file, and that
 * the host cannot read by ranges, is first copied to a temporary file.  That file has no name, and
 * so vanishes however the statement ends.
 */
#include "plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PIECE_BYTES ((size_t) 256 << 10)
#define LONGEST_SCHEMA ((size_t) 64 << 20)

/*
 * Fails with errno, because the temporary file could not be created or written.  `what` is the
 * verb.
 */
static bool
fail_temporary(const haul_host *host, const char *what, haul_error *error)
{
    int cause = errno;

    host->fail(error, HAUL_ERROR_IO, "could not %s a temporary file for the %s input", what,
               arrow_this_variant.title);
    error->system_errno = cause;
    return false;
}

/*
 * Returns the descriptor of a new file without a name, or -1.  The prefix pgsql_tmp makes the
 * server remove the file at its next start, should it crash before the unlink.
 */
static int
create_temporary(const haul_setup *setup)
{
    const char *directory =
        setup->temp_directory != NULL ? setup->temp_directory : getenv("TMPDIR");
    char path[PATH_MAX];
    int file;

    (void) snprintf(path, sizeof(path), "%s/pgsql_tmp.pg_haul.XXXXXX",
                    directory != NULL && *directory != '\0' ? directory : "/tmp");
    if ((file = mkostemp(path, O_CLOEXEC)) >= 0)
        (void) unlink(path);
    return file;
}

/* Copies the whole input to the file, within temp_file_limit.  piece is a buffer of PIECE_BYTES. */
static bool
copy_stream(const haul_setup *setup, haul_stream *stream, int file, char *piece, haul_error *error)
{
    uint64_t total = 0;
    size_t held = 0;
    size_t got;

    do
    {
        if (stream->interrupted(stream))
            return setup->host->fail(error, HAUL_ERROR_IO, "reading the input was interrupted");
        if (!stream->read(stream, piece + held, PIECE_BYTES - held, &got, error))
            return false;
        held += got;
        total += got;
        if (setup->temp_limit > 0 && total > setup->temp_limit)
            return setup->host->fail(error, HAUL_ERROR_IO,
                                     "a temporary copy of the %s input exceeds temp_file_limit",
                                     arrow_this_variant.title);
        if (held < PIECE_BYTES && got > 0)
            continue;
        for (size_t done = 0; done < held;)
        {
            ssize_t written = write(file, piece + done, held - done);

            if (written < 0 && errno != EINTR)
                return fail_temporary(setup->host, "write", error);
            done += written > 0 ? (size_t) written : 0;
        }
        held = 0;
    } while (got > 0);
    return true;
}

/* Starts the program on the input's own file or its ranges, or else on a temporary copy. */
static bool
start_program(arrow_input *self, const haul_setup *setup, haul_stream *stream, haul_error *error)
{
    const char *arguments[] = {"read", arrow_this_variant.name, NULL, NULL};
    char size[32];
    char *piece;
    int file;
    bool good;

    if (stream->file == HAUL_BY_RANGES)
    {
        (void) snprintf(size, sizeof(size), "%" PRIu64, stream->size);
        arguments[2] = size;
        return arrow_process_start(&self->process, arguments, /* input = */ -1, error);
    }
    if (stream->file >= 0)
        return arrow_process_start(&self->process, arguments, stream->file, error);
    if ((file = create_temporary(setup)) < 0)
        return fail_temporary(setup->host, "create", error);
    piece = malloc(PIECE_BYTES + HAUL_PADDING);
    good = piece != NULL ? copy_stream(setup, stream, file, piece, error)
                         : haul_out_of_memory(setup->host, error);
    good = good && arrow_process_start(&self->process, arguments, file, error);
    free(piece);
    close(file);
    return good;
}

bool
arrow_input_open(arrow_input *self, const haul_setup *setup, haul_stream *stream, haul_error *error)
{
    arrow_header header;

    if (self->fields != NULL)
        return true;
    if (!start_program(self, setup, stream, error) ||
        !arrow_process_next_message(&self->process, &header, stream, error))
        return false;
    if (header.type != MESSAGE_SCHEMA || header.length > LONGEST_SCHEMA)
        return arrow_process_bad_message(&self->process, error);
    if ((self->schema = malloc(header.length + HAUL_PADDING)) == NULL)
        return haul_out_of_memory(setup->host, error);
    if (!arrow_process_read(&self->process, self->schema, header.length, stream, error))
        return false;
    self->fields = arrow_read_schema(self->schema, header.length, &self->field_count);
    return self->fields != NULL || arrow_process_bad_message(&self->process, error);
}

void
arrow_input_close(arrow_input *self)
{
    arrow_process_stop(&self->process);
    free(self->fields);
    free(self->schema);
}
