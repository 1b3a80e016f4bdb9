/*
 * output.c: writes COPY TO's bytes to a file, a program or the client.
 *
 * The server keeps this part of its COPY private, so the messages here are worded as it words
 * them.  A program is started before any helper thread, as starting one unblocks SIGPIPE for the
 * whole process for a moment.  Files go through stdio, whose buffer an abort still writes out.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "pgstat.h"
#include "storage/fd.h"

#include <sys/stat.h>

#include "server/fault.h"
#include "server/report.h"
#include "server/unload/output.h"
#include "server/unload/packer.h"
#include "server/unload/recode.h"

#define MESSAGE_COPY_OUT_RESPONSE 'H'
#define MESSAGE_COPY_DATA 'd'
#define MESSAGE_COPY_DONE 'c'

/* Bytes that are not rows go to a client in messages of at most this size. */
#define LONGEST_MESSAGE ((size_t) 1 << 20)

static void
announce_to_client(const haul_output *output, int columns)
{
    StringInfoData message;

    pq_beginmessage(&message, MESSAGE_COPY_OUT_RESPONSE);
    pq_sendbyte(&message, output->binary);
    pq_sendint16(&message, columns);
    for (int column = 0; column < columns; column++)
        pq_sendint16(&message, output->binary);
    pq_endmessage(&message);
}

static FILE *
start_program(const char *command)
{
    FILE *pipe = OpenPipeStream(command, PG_BINARY_W);

    if (pipe == NULL)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not execute command \"%s\": %m", command));
    return pipe;
}

/* Unlike the server's own files, this one is for others to read. */
static FILE *
create_file(const char *path)
{
    mode_t usual_mask = umask(S_IWGRP | S_IWOTH);
    FILE *volatile file = NULL;
    bool misplaced;

    PG_TRY();
    {
        file = AllocateFile(path, PG_BINARY_W);
    }
    PG_FINALLY();
    {
        umask(usual_mask);
    }
    PG_END_TRY();
    if (file != NULL)
        return file;

    misplaced = errno == ENOENT || errno == EACCES;
    ereport(ERROR, errcode_for_file_access(),
            errmsg("could not open file \"%s\" for writing: %m", path),
            misplaced ? errhint("COPY TO instructs the PostgreSQL server process to write a file. "
                                "You may want a client-side facility such as psql's \\copy.")
                      : 0);
}

static void
close_program(haul_output *output)
{
    int status = ClosePipeStream(output->file);

    if (status == -1)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not close pipe to external command: %m"));
    if (status != 0)
        ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
                errmsg("program \"%s\" failed", output->statement->copy->filename),
                errdetail_internal("%s", wait_result_to_str(status)));
}

static void
report_failed_write(haul_output *output)
{
    int cause = errno;

    output->failed = true;
    if (!output->statement->copy->is_program)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not write to COPY file: %m"));

    /* Why the program stopped reading tells more than that it did. */
    if (cause == EPIPE)
        close_program(output);
    errno = cause;
    ereport(ERROR, errcode_for_file_access(), errmsg("could not write to COPY program: %m"));
}

/* A lost client is not an error here: the next check for interrupts ends the session. */
static void
deliver(haul_output *output, const char *data, size_t length)
{
    if (output->file == NULL)
        (void) pq_putmessage(MESSAGE_COPY_DATA, data, length);
    else if (fwrite(data, length, 1, output->file) != 1 || ferror(output->file))
        report_failed_write(output);
    output->statement->tally.bytes += length;
}

static void
show_progress(const haul_output *output)
{
    pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED,
                                 (int64) output->statement->tally.bytes);
}

static void
deliver_in_pieces(void *self, const char *data, size_t length)
{
    for (size_t at = 0; at < length; at += LONGEST_MESSAGE)
        deliver(self, data + at, Min(length - at, LONGEST_MESSAGE));
    show_progress(self);
}

void
haul_output_open(haul_output *output, int columns)
{
    const CopyStmt *copy = output->statement->copy;

    if (copy->filename == NULL)
        announce_to_client(output, columns);
    else if (copy->is_program)
        output->file = start_program(copy->filename);
    else
        output->file = create_file(copy->filename);
    if (output->statement->compression != HAUL_COMPRESSION_NONE)
        output->packer = haul_packer_create(output->statement, deliver_in_pieces, output);
}

bool
haul_output_has_messages(const haul_output *output)
{
    return output->file == NULL && output->packer == NULL;
}

void
haul_output_hold_next(haul_output *output)
{
    output->holding = true;
}

/* Adds the bytes, unmasked, to those that are held. */
static void
hold(haul_output *output, const char *data, size_t length)
{
    haul_buffer *held = &output->held;
    size_t start = held->length;

    if (!haul_buffer_append(held, data, length))
        haul_raise_out_of_memory();
    if (output->masked)
        held->length = start + haul_unmask(held->data + start, length);
}

static inline void
write_piece(haul_output *output, const char *data, size_t length, bool is_row)
{
    if (unlikely(output->masked || output->held.length > 0))
    {
        hold(output, data, length);
        data = output->held.data;
        length = output->held.length;
        output->held.length = 0;
    }
    if (is_row)
        deliver(output, data, length);
    else if (output->packer != NULL)
        haul_packer_write(output->packer, data, length);
    else
        deliver_in_pieces(output, data, length);
}

void
haul_output_write(haul_output *output, const char *data, size_t length)
{
    HAUL_FAULT_POINT("output_write");
    if (output->holding)
        hold(output, data, length);
    else
        write_piece(output, data, length, false);
    output->holding = false;
}

void
haul_output_write_rows(haul_output *output, const haul_buffer *rows, const uint32_t *row_ends,
                       size_t count)
{
    uint32_t start = 0;

    if (!haul_output_has_messages(output))
    {
        haul_output_write(output, rows->data, rows->length);
        return;
    }
    for (size_t row = 0; row < count; row++)
    {
        write_piece(output, rows->data + start, row_ends[row] - start, true);
        start = row_ends[row];
    }
    show_progress(output);
}

void
haul_output_finish(haul_output *output)
{
    if (output->packer != NULL)
        haul_packer_finish(output->packer);
    if (output->file == NULL)
        pq_putemptymessage(MESSAGE_COPY_DONE);
}

void
haul_output_close(haul_output *output)
{
    const CopyStmt *copy = output->statement->copy;

    if (copy->is_program)
        close_program(output);
    else if (output->file != NULL && FreeFile(output->file) != 0)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not close file \"%s\": %m", copy->filename));
}

void
haul_output_clean_up(haul_output *output)
{
    if (output->packer != NULL)
        haul_packer_clean_up(output->packer);
    haul_buffer_free(&output->held);
}
