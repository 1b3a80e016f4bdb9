/*
 * dest.c: writes COPY TO's bytes to a file, a program or the client.
 *
 * The server keeps this part of its COPY private, so the messages here are worded as it words
 * them.  A program is started before any helper thread, as starting one unblocks SIGPIPE for the
 * whole process for a moment.  Files go through stdio, whose buffer an abort still writes out.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "libpq/libpq.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "server/copy/to/dest.h"
#include "server/copy/to/recode.h"
#include "server/runtime/errors.h"
#include "server/runtime/fault.h"
#include "server/runtime/settings.h"

#define MESSAGE_COPY_OUT_RESPONSE 'H'
#define MESSAGE_COPY_DATA 'd'
#define MESSAGE_COPY_DONE 'c'

/* Bytes that are not rows go to a client in messages of at most this size. */
#define LONGEST_MESSAGE ((size_t) 1 << 20)

/* The size of a compressed member.  Each starts without history, so short ones compress badly. */
#define CHUNKS_PER_MEMBER 4

/* Sends CopyOutResponse.  Compare SendCopyBegin(). */
static void
announce_to_client(const haul_copy_dest *dest, int columns)
{
    StringInfoData message;

    pq_beginmessage(&message, MESSAGE_COPY_OUT_RESPONSE);
    pq_sendbyte(&message, dest->binary);
    pq_sendint16(&message, columns);
    for (int column = 0; column < columns; column++)
        pq_sendint16(&message, dest->binary);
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

/*
 * Opens the file as BeginCopyTo() does.  Unlike the server's own files, it is for others to read.
 */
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

/* Waits for the program, and raises an error if it failed.  Compare ClosePipeToProgram(). */
static void
close_program(haul_copy_dest *dest)
{
    int status = ClosePipeStream(dest->file);

    if (status == -1)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not close pipe to external command: %m"));
    if (status != 0)
        ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
                errmsg("program \"%s\" failed", dest->statement->copy->filename),
                errdetail_internal("%s", wait_result_to_str(status)));
}

/* Raises the error of CopySendEndOfRow() for the write that has just failed. */
static void
report_failed_write(haul_copy_dest *dest)
{
    int cause = errno;

    dest->failed = true;
    if (!dest->statement->copy->is_program)
        ereport(ERROR, errcode_for_file_access(), errmsg("could not write to COPY file: %m"));

    /* The program's exit status explains more than a broken pipe does, so it is raised first. */
    if (cause == EPIPE)
        close_program(dest);
    errno = cause;
    ereport(ERROR, errcode_for_file_access(), errmsg("could not write to COPY program: %m"));
}

/*
 * Writes to the file, or sends one message.  A lost client is not an error here: the next check for
 * interrupts ends the session.
 */
static void
deliver(haul_copy_dest *dest, const char *data, size_t length)
{
    if (dest->file == NULL)
        (void) pq_putmessage(MESSAGE_COPY_DATA, data, length);
    else if (fwrite(data, length, 1, dest->file) != 1 || ferror(dest->file))
        report_failed_write(dest);
    dest->statement->stats.bytes += length;
}

static void
show_progress(const haul_copy_dest *dest)
{
    pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED,
                                 (int64) dest->statement->stats.bytes);
}

/* Delivers bytes that are not one row, in messages of a limited size. */
static void
deliver_in_pieces(void *self, const char *data, size_t length)
{
    for (size_t at = 0; at < length; at += LONGEST_MESSAGE)
        deliver(self, data + at, Min(length - at, LONGEST_MESSAGE));
    show_progress(self);
}

/* The compressor's callback.  Compressing costs far more than printing, so it gets the helpers. */
static void
adjust_helpers(void *self, haul_pipeline *pipeline)
{
    haul_copy_dest *dest = self;

    haul_threads_adjust(&dest->share, pipeline, &dest->statement->stats.threads);
}

static void
check_interrupts(void *self)
{
    CHECK_FOR_INTERRUPTS();
}

/*
 * Asks for room for a whole large message in a Unix-domain socket, whose usual buffer is so small
 * that the server and the client keep waiting for each other.  TCP sizes its own buffers.
 */
static void
widen_socket(void)
{
    int bytes = LONGEST_MESSAGE;

    if (MyProcPort != NULL && MyProcPort->laddr.addr.ss_family == AF_UNIX)
        (void) setsockopt(MyProcPort->sock, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes));
}

void
haul_copy_dest_open(haul_copy_dest *dest, int columns)
{
    const CopyStmt *copy = dest->statement->copy;

    if (copy->filename == NULL)
        announce_to_client(dest, columns);
    else if (copy->is_program)
        dest->file = start_program(copy->filename);
    else
        dest->file = create_file(copy->filename);
    if (dest->statement->compression == HAUL_COMPRESSION_NONE)
    {
        dest->large_messages = copy->filename == NULL && haul_setting.large_messages;
        if (dest->large_messages)
            widen_socket();
        return;
    }
    dest->compressor = haul_compress_stream_create(&(haul_compress_owner){
        .self = dest,
        .compression = dest->statement->compression,
        .member_bytes = (size_t) haul_setting.chunk_bytes * CHUNKS_PER_MEMBER,
        .deliver = deliver_in_pieces,
        .adjust_helpers = adjust_helpers,
        .check_interrupts = check_interrupts});
    if (dest->compressor == NULL)
        haul_raise_out_of_memory();
}

bool
haul_copy_dest_has_messages(const haul_copy_dest *dest)
{
    return dest->file == NULL && dest->compressor == NULL && !dest->large_messages;
}

void
haul_copy_dest_hold_next(haul_copy_dest *dest)
{
    dest->holding = true;
}

/* Adds the bytes, unmasked, to those that are held. */
static void
hold(haul_copy_dest *dest, const char *data, size_t length)
{
    haul_buffer *held = &dest->held;
    size_t start = held->length;

    if (!haul_buffer_append(held, data, length))
        haul_raise_out_of_memory();
    if (dest->masked)
        held->length = start + haul_unmask(held->data + start, length);
}

/* Writes the held bytes and then `data`, unmasked.  Whole rows go to a client as one message. */
static inline void
write_piece(haul_copy_dest *dest, const char *data, size_t length, bool is_rows)
{
    haul_error error;

    if (unlikely(dest->masked || dest->held.length > 0))
    {
        hold(dest, data, length);
        data = dest->held.data;
        length = dest->held.length;
        dest->held.length = 0;
    }
    if (is_rows)
        deliver(dest, data, length);
    else if (dest->compressor == NULL)
        deliver_in_pieces(dest, data, length);
    else if (!haul_compress_stream_write(dest->compressor, data, length, &error))
        haul_raise(&error);
}

void
haul_copy_dest_write(haul_copy_dest *dest, const char *data, size_t length)
{
    HAUL_FAULT_POINT("output_write");
    if (dest->holding)
        hold(dest, data, length);
    else
        write_piece(dest, data, length, false);
    dest->holding = false;
}

void
haul_copy_dest_write_rows(haul_copy_dest *dest, const haul_buffer *rows, const uint32_t *row_ends,
                          size_t count)
{
    uint32_t start = 0;

    if (dest->large_messages)
    {
        write_piece(dest, rows->data, rows->length, true);
        show_progress(dest);
        return;
    }
    if (!haul_copy_dest_has_messages(dest))
    {
        haul_copy_dest_write(dest, rows->data, rows->length);
        return;
    }
    for (size_t row = 0; row < count; row++)
    {
        write_piece(dest, rows->data + start, row_ends[row] - start, true);
        start = row_ends[row];
    }
    show_progress(dest);
}

void
haul_copy_dest_finish(haul_copy_dest *dest)
{
    haul_error error;

    if (dest->compressor != NULL && !haul_compress_stream_finish(dest->compressor, &error))
        haul_raise(&error);
    if (dest->file == NULL)
        pq_putemptymessage(MESSAGE_COPY_DONE);
}

void
haul_copy_dest_close(haul_copy_dest *dest)
{
    const CopyStmt *copy = dest->statement->copy;

    if (copy->is_program)
        close_program(dest);
    else if (dest->file != NULL && FreeFile(dest->file) != 0)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not close file \"%s\": %m", copy->filename));
}

void
haul_copy_dest_clean_up(haul_copy_dest *dest)
{
    haul_compress_stream_destroy(dest->compressor);
    haul_threads_leave(&dest->share);
    haul_buffer_free(&dest->held);
}
