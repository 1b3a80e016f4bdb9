/*
 * input.c: stacks the sources of a COPY FROM, and reads its file or program.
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

#include "server/load/input.h"
#include "server/report.h"
#include "server/threads.h"

/* A program can then write ahead while the main thread is storing rows. */
#define PIPE_BYTES (1 << 20)

/* A steady trickle never stalls by itself, and would take minutes to fill a chunk. */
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
is_due_to_stall(haul_input *input, bool wait)
{
    int64 now = haul_nanoseconds();
    bool is_due = now - input->stalled_at >= LONGEST_UNSTALLED_NANOSECONDS;

    if (is_due || wait)
        input->stalled_at = now;
    return is_due && !wait;
}

/* For a regular file this runs on any thread. */
static haul_read_result
read_and_count(haul_source *source, char *data, size_t size, bool wait, size_t *got,
               haul_error *error)
{
    haul_input *input = (haul_input *) source;
    haul_source *origin = input->client != NULL ? &input->client->source : &input->plain.source;
    haul_read_result result;

    if (input->size < 0 && is_due_to_stall(input, wait))
        return HAUL_READ_STALLED;
    if (input->client == NULL && input->size < 0 && !await_data(input->file, wait))
        return HAUL_READ_STALLED;

    result = origin->read(origin, data, size, wait, got, error);
    if (result == HAUL_READ_DATA)
        atomic_fetch_add_explicit(&input->bytes_read, *got, memory_order_relaxed);
    else if (result == HAUL_READ_FAILED)
        input->read_errno = error->system_errno;
    input->ended = result == HAUL_READ_END || result == HAUL_READ_FAILED;
    return result;
}

static void
open_descriptor(haul_input *input, int file)
{
    struct stat status;

    input->file = file;
    haul_file_source_init(&input->plain, file);
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode))
    {
        input->size = status.st_size;
        input->counting.any_thread = true;
    }
#ifdef F_SETPIPE_SZ
    else
        (void) fcntl(file, F_SETPIPE_SZ, PIPE_BYTES);
#endif
}

void
haul_input_open(haul_input *input, CopyFromState opener, haul_compression compression)
{
    input->counting.read = read_and_count;
    input->source = &input->counting;
    input->file = -1;
    input->size = -1;
    if (opener->copy_src == COPY_FRONTEND)
        input->client = haul_client_source(opener);
    else
        open_descriptor(input, fileno(opener->copy_file));

    if (compression == HAUL_COMPRESSION_NONE)
        return;
    input->has_thread = haul_threads_take_decompressor();
    input->decompressor = haul_decompress(input->source, compression, input->has_thread);
    if (input->decompressor == NULL)
        haul_raise_out_of_memory();
    input->source = input->decompressor;
}

void
haul_input_recode(haul_input *input, CopyFromState parser, size_t (*ascii)(const char *, size_t))
{
    input->recoder = haul_recoding_source(input->source, parser, ascii);
    input->source = &input->recoder->source;
}

/* From the top down: a source that fails has used up all that came before the failure beneath. */
void
haul_input_raise(haul_input *input, const haul_error *error)
{
    if (input->recoder != NULL)
        input->recoder->raise(input->recoder);
    if (input->client != NULL)
        input->client->raise(input->client);
    if (error->kind == HAUL_ERROR_IO && error->system_errno != 0 &&
        error->system_errno == input->read_errno)
    {
        errno = input->read_errno;
        ereport(ERROR, errcode_for_file_access(), errmsg("could not read from COPY file: %m"));
    }
    haul_raise(error);
}

void
haul_input_skip_rest(haul_input *input)
{
    char dropped[8192];
    haul_error error;
    size_t got;

    if (input->client == NULL)
        return;
    while (!input->ended)
    {
        CHECK_FOR_INTERRUPTS();
        read_and_count(&input->counting, dropped, sizeof(dropped), true, &got, &error);
    }
    input->client->raise(input->client);
}

void
haul_input_close(haul_input *input)
{
    if (input->decompressor != NULL)
        input->decompressor->close(input->decompressor);
    input->decompressor = NULL;
    if (input->has_thread)
        haul_threads_return_decompressor();
    input->has_thread = false;
}
