/*
 * chunker.c: cuts a source into chunks of whole rows.
 *
 * Bytes are read straight into the buffer that becomes the chunk; only the unfinished row at its
 * end is copied.  For a row longer than a chunk the buffer grows by a quarter at a time, so that
 * the format looks at each byte a bounded number of times.
 */
#include "core/read/chunker.h"

/* The size of the first read.  Reads then double, so that a short input needs little memory. */
#define FIRST_READ 4096

/* A buffer that fetch() filled is kept for reuse unless larger than this plus four chunks. */
#define KEPT_FETCH_BYTES ((size_t) 4 << 20)

/*
 * While a row longer than a chunk arrives slowly, each stall would make the format search all of it
 * again for its end.  After a search, stalls are ignored for this many times as long as the search
 * took.
 */
#define SEARCH_SPACING 4

/* Reads the source once, and notes its end or failure. */
static haul_read_result
read_source(haul_chunker *chunker, char *data, size_t size, bool wait, size_t *got)
{
    haul_read_result result =
        chunker->source->read(chunker->source, data, size, wait, got, &chunker->error);

    chunker->source_failed = result == HAUL_READ_FAILED;
    chunker->source_ended = result == HAUL_READ_END || chunker->source_failed;
    if (result != HAUL_READ_DATA)
        *got = 0;
    return result;
}

/* Ends the input as a failure of the source would. */
static void
fail_for_memory(haul_chunker *chunker)
{
    haul_fail_memory(&chunker->error);
    chunker->source_ended = chunker->source_failed = true;
}

/*
 * Reads until `goal` bytes are held or the source ends.  Only the first read may wait.  Returns
 * false if the source stalls first.
 */
static bool
read_to(haul_chunker *chunker, size_t goal, bool wait)
{
    haul_buffer *held = &chunker->held;

    while (held->length < goal && !chunker->source_ended)
    {
        size_t size = goal - held->length;
        size_t got = 0;
        char *room;

        if (!chunker->begun)
            size = haul_min(size,
                            held->length < FIRST_READ ? FIRST_READ - held->length : held->length);
        room = haul_buffer_reserve(held, size);
        if (room == NULL)
            fail_for_memory(chunker);
        else if (read_source(chunker, room, size, wait, &got) == HAUL_READ_STALLED)
            return false;
        held->length += got;
        wait = false;
    }
    return true;
}

/*
 * Makes the first `length` held bytes the piece's chunk, and returns true.  The two buffers change
 * places, so only the bytes after the chunk are copied.
 */
static bool
make_piece(haul_chunker *chunker, haul_piece *piece, size_t length, haul_ending ending)
{
    haul_buffer remainder = piece->buffer;

    haul_buffer_reset(&remainder, 4 * chunker->chunk_bytes + FIRST_READ);
    piece->buffer = chunker->held;
    if (length < piece->buffer.length &&
        !haul_buffer_append(&remainder, piece->buffer.data + length, piece->buffer.length - length))
        fail_for_memory(chunker);
    chunker->held = remainder;
    chunker->searched = 0;

    piece->ending = ending;
    piece->chunk = (haul_chunk){.data = piece->buffer.data,
                                .length = length,
                                .first = !chunker->begun,
                                .last = ending == HAUL_ENDING_INPUT};
    if (!chunker->begun && (ending == HAUL_ENDING_NONE || ending == HAUL_ENDING_INPUT))
    {
        piece->chunk.offset = chunker->preamble.length;
        piece->chunk.line = chunker->preamble.lines;
    }
    chunker->begun = true;
    return true;
}

/*
 * Sets *length to the length of the held bytes up to the end of their last whole row, any preamble
 * included, or to 0 if more bytes are needed.  Returns false, with chunker->error, if the format
 * refuses the preamble.
 */
static bool
find_border(haul_chunker *chunker, bool at_end, size_t *length)
{
    const haul_buffer *held = &chunker->held;
    size_t start = 0;

    *length = 0;
    if (!chunker->begun && chunker->reader->begin != NULL)
    {
        chunker->preamble = (haul_preamble){0};
        if (!chunker->reader->begin(chunker->state, held->data, held->length, at_end,
                                    &chunker->preamble, &chunker->error))
            return false;
        if (chunker->preamble.incomplete)
            return !at_end ||
                   haul_fail(&chunker->error, HAUL_ERROR_DATA, "the input ends inside its header");
        start = chunker->preamble.length;
    }
    if (at_end || start == held->length)
        *length = held->length;
    else
        *length =
            start + chunker->reader->cut(chunker->state, held->data + start, held->length - start);
    return true;
}

/* Makes the piece with the reader's fetch(), which reads the input itself.  Returns true. */
static bool
fetch_piece(haul_chunker *chunker, haul_piece *piece)
{
    haul_buffer *buffer = &piece->buffer;

    haul_buffer_reset(buffer, KEPT_FETCH_BYTES + 4 * chunker->chunk_bytes);
    if (chunker->reader->fetch(chunker->state, chunker->stream, buffer, &chunker->error))
        piece->ending = buffer->length > 0 ? HAUL_ENDING_NONE : HAUL_ENDING_INPUT;
    else
    {
        buffer->length = 0;
        piece->ending = HAUL_ENDING_UNREADABLE;
    }
    piece->chunk =
        (haul_chunk){.data = buffer->data, .length = buffer->length, .first = !chunker->begun};
    chunker->begun = true;
    return true;
}

bool
haul_chunker_next(haul_chunker *chunker, haul_piece *piece, bool wait)
{
    haul_buffer *held = &chunker->held;

    if (chunker->reader->fetch != NULL)
        return fetch_piece(chunker, piece);

    for (;;)
    {
        /* Bytes that are not searched yet may hold a whole row, so no read may wait then. */
        bool blocking = wait && held->length == chunker->searched;
        size_t longer = haul_min(chunker->searched * 5 / 4 + 1, chunker->longest_row + 1);
        bool stalled = !read_to(chunker, haul_max(chunker->chunk_bytes, longer), blocking);
        bool at_end = chunker->source_ended && !chunker->source_failed;
        int64_t now = haul_nanoseconds();
        size_t length = 0;

        /*
         * Looks for the end of the last whole row, unless the source has stalled and nothing new
         * has come.  Searching a long row again at every stall would take quadratic time, so those
         * searches are spaced out.
         */
        if (!stalled || (held->length > chunker->searched &&
                         (chunker->searched < chunker->chunk_bytes || now >= chunker->next_search)))
        {
            if (held->data != NULL && !find_border(chunker, at_end, &length))
                return make_piece(chunker, piece, held->length, HAUL_ENDING_UNREADABLE);
            chunker->searched = held->length;
            chunker->next_search = now + (1 + SEARCH_SPACING) * (haul_nanoseconds() - now);
        }

        if (at_end)
            return make_piece(chunker, piece, length, HAUL_ENDING_INPUT);
        if (length > 0)
            return make_piece(chunker, piece, length, HAUL_ENDING_NONE);
        if (chunker->source_failed)
            return make_piece(chunker, piece, held->length, HAUL_ENDING_SOURCE_FAILED);
        if (held->length > chunker->longest_row)
        {
            haul_fail(&chunker->error, HAUL_ERROR_DATA, "a row is longer than %zu bytes",
                      chunker->longest_row);
            return make_piece(chunker, piece, held->length, HAUL_ENDING_UNREADABLE);
        }
        if (stalled && !wait)
            return false;
    }
}

const haul_buffer *
haul_chunker_peek(haul_chunker *chunker, size_t bytes)
{
    (void) read_to(chunker, bytes, /* wait = */ true);
    return chunker->source_ended && !chunker->source_failed ? &chunker->held : NULL;
}

bool
haul_chunker_read(haul_chunker *chunker, char *data, size_t size, size_t *got)
{
    *got = 0;
    if (!chunker->source_ended && size > 0)
        (void) read_source(chunker, data, size, /* wait = */ true, got);
    return !chunker->source_failed;
}

void
haul_chunker_free(haul_chunker *chunker)
{
    haul_buffer_free(&chunker->held);
}
