/*
 * source.c: chains the sources of a COPY FROM, and reads its file or program.
 *
 * The server opens and closes those.  Only the descriptor is used here, never the stdio stream.
 */
#include "postgres.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "server/copy/from/source.h"
#include "server/runtime/errors.h"
#include "server/runtime/threads.h"

/* The size of a program's pipe, so that it can write ahead while rows are being stored. */
#define PIPE_BYTES (1 << 20)

/* How often a stream is made to stall.  A steady trickle would take minutes to fill a chunk. */
#define LONGEST_UNSTALLED_NANOSECONDS INT64CONST(100000000)

/* Whether a pipe or device has something to read.  Unlike a read, the wait can be cancelled. */
static bool
await_data(int file, bool wait)
{
    struct pollfd request = {.fd = file, .events = POLLIN};

    while (poll(&request, 1, HAUL_LINGER_MILLISECONDS) <= 0)
    {
        if (!wait)
            return false;
        WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_EXIT_ON_PM_DEATH, file,
                          -1, PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
    return true;
}

/* Whether a stream should pass for stalled, so that the rows which have arrived are stored. */
static bool
is_due_to_stall(haul_copy_source *self, bool wait)
{
    int64 now = haul_nanoseconds();
    bool is_due = now - self->stalled_at >= LONGEST_UNSTALLED_NANOSECONDS;

    if (is_due || wait)
        self->stalled_at = now;
    return is_due && !wait;
}

/*
 * The read() of the source at the bottom of the chain.  For a regular file it runs on any thread.
 */
static haul_read_result
read_and_count(haul_source *source, char *data, size_t size, bool wait, size_t *got,
               haul_error *error)
{
    haul_copy_source *self = (haul_copy_source *) source;
    haul_source *origin = self->client != NULL ? self->client : &self->plain.source;
    haul_read_result result;

    if (self->size < 0 && is_due_to_stall(self, wait))
        return HAUL_READ_STALLED;
    if (self->client == NULL && self->size < 0 && !await_data(self->file, wait))
        return HAUL_READ_STALLED;

    result = origin->read(origin, data, size, wait, got, error);
    if (result == HAUL_READ_DATA)
        atomic_fetch_add_explicit(&self->bytes_read, *got, memory_order_relaxed);
    else if (result == HAUL_READ_FAILED)
        self->read_errno = error->system_errno;
    self->ended = result == HAUL_READ_END || result == HAUL_READ_FAILED;
    return result;
}

static void
open_descriptor(haul_copy_source *self, int file)
{
    struct stat status;

    self->file = file;
    haul_file_source_init(&self->plain, file);
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode))
    {
        self->size = status.st_size;
        self->counting.any_thread = true;
    }
#ifdef F_SETPIPE_SZ
    else
        (void) fcntl(file, F_SETPIPE_SZ, PIPE_BYTES);
#endif
}

void
haul_copy_source_open(haul_copy_source *self, int file, StringInfo message,
                      haul_compression compression)
{
    self->counting.read = read_and_count;
    self->top = &self->counting;
    self->file = -1;
    self->size = -1;
    if (file < 0)
        self->client = haul_client_source(message);
    else
        open_descriptor(self, file);

    if (compression == HAUL_COMPRESSION_NONE)
        return;
    self->has_thread = haul_threads_take_decompressor();
    self->decompressor = haul_decompress(self->top, compression, self->has_thread);
    if (self->decompressor == NULL)
        haul_raise_out_of_memory();
    self->top = self->decompressor;
}

void
haul_copy_source_recode(haul_copy_source *self, int encoding, Oid conversion,
                        size_t (*ascii)(const char *, size_t))
{
    self->top = self->recoder = haul_recoding_source(self->top, encoding, conversion, ascii);
}

/*
 * Lets each source of the chain raise its own failure, the last one first.  A source fails only on
 * bytes that it has got, so its failure comes earlier in the input than that of the source it
 * reads.
 */
void
haul_copy_source_raise(haul_copy_source *self, const haul_error *error)
{
    if (self->recoder != NULL)
        haul_recoding_raise(self->recoder);
    if (self->client != NULL)
        haul_client_raise(self->client);
    if (error->kind == HAUL_ERROR_IO && error->system_errno != 0 &&
        error->system_errno == self->read_errno)
    {
        errno = self->read_errno;
        ereport(ERROR, errcode_for_file_access(), errmsg("could not read from COPY file: %m"));
    }
    haul_raise(error);
}

void
haul_copy_source_skip_rest(haul_copy_source *self)
{
    char dropped[8192];
    haul_error error;
    size_t got;

    if (self->client == NULL)
        return;
    while (!self->ended)
    {
        CHECK_FOR_INTERRUPTS();
        read_and_count(&self->counting, dropped, sizeof(dropped), true, &got, &error);
    }
    haul_client_raise(self->client);
}

void
haul_copy_source_close(haul_copy_source *self)
{
    if (self->decompressor != NULL)
        self->decompressor->close(self->decompressor);
    self->decompressor = NULL;
    if (self->has_thread)
        haul_threads_return_decompressor();
    self->has_thread = false;
}
