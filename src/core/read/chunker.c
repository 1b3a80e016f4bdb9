/*
 * chunker.c: cuts a source into chunks of whole rows.
 *
 * Bytes are read straight into the buffer that becomes the chunk; only the unfinished row at its
 * end is copied.  For a row longer than a chunk the buffer grows by a quarter at a time, so that
 * the format looks at each byte a bounded number of times.
 */
#include "core/read/chunker.h"

/* Buffers start small, so that a short input costs little, and grow to a chunk as it proves long.
 */
#define FIRST_READ 4096

/* Reads until `goal` bytes are held or the source ends.  False if it stalls first. */
static bool
read_to(haul_chunker *chunker, size_t goal, bool wait)
{
    haul_buffer *held = &chunker->held;

    while (held->length < goal && !chunker->source_ended)
    {
        size_t size = goal - held->length;
        size_t got = 0;
        char *room;
        haul_read_result result = HAUL_READ_FAILED;

        if (!chunker->begun)
            size = haul_min(size, haul_max(held->length, FIRST_READ));
        room = haul_buffer_reserve(held, size);
        if (room == NULL)
            haul_fail_memory(&chunker->error);
        else
            result =
                chunker->source->read(chunker->source, room, size, wait, &got, &chunker->error);

        if (result == HAUL_READ_STALLED)
            return false;
        if (result == HAUL_READ_DATA)
            held->length += got;
        else
        {
            chunker->source_ended = true;
            chunker->source_failed = result == HAUL_READ_FAILED;
        }
        wait = false;
    }
    return true;
}

/* Gives the first `length` held bytes to the piece, and the piece's old memory to the rest. */
static bool
hand_over(haul_chunker *chunker, haul_piece *piece, size_t length, haul_ending ending)
{
    haul_buffer rest = piece->buffer;

    haul_buffer_reset(&rest, 4 * chunker->chunk_bytes + FIRST_READ);
    piece->buffer = chunker->held;
    if (length < piece->buffer.length &&
        !haul_buffer_append(&rest, piece->buffer.data + length, piece->buffer.length - length))
    {
        haul_fail_memory(&chunker->error);
        chunker->source_ended = chunker->source_failed = true;
    }
    chunker->held = rest;
    chunker->fruitless = 0;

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

/* Sets *length to the preamble and the whole rows among the held bytes, or to 0 for too few. */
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

bool
haul_chunker_next(haul_chunker *chunker, haul_piece *piece, bool wait)
{
    haul_buffer *held = &chunker->held;

    for (bool blocking = wait && held->length == chunker->fruitless;; blocking = wait)
    {
        size_t longer = haul_min(chunker->fruitless * 5 / 4 + 1, chunker->longest_row + 1);
        bool stalled = !read_to(chunker, haul_max(chunker->chunk_bytes, longer), blocking);
        bool at_end = chunker->source_ended && !chunker->source_failed;
        size_t length = 0;

        /* A stall is worth a look, unless the held row is long and has hardly grown since. */
        if (!stalled ||
            (held->length > chunker->fruitless && chunker->fruitless < chunker->chunk_bytes))
        {
            if (held->data != NULL && !find_border(chunker, at_end, &length))
                return hand_over(chunker, piece, held->length, HAUL_ENDING_UNREADABLE);
            chunker->fruitless = held->length;
        }

        if (at_end)
            return hand_over(chunker, piece, length, HAUL_ENDING_INPUT);
        if (length > 0)
            return hand_over(chunker, piece, length, HAUL_ENDING_NONE);
        if (chunker->source_failed)
            return hand_over(chunker, piece, held->length, HAUL_ENDING_SOURCE_FAILED);
        if (held->length > chunker->longest_row)
        {
            haul_fail(&chunker->error, HAUL_ERROR_DATA, "a row is longer than %zu bytes",
                      chunker->longest_row);
            return hand_over(chunker, piece, held->length, HAUL_ENDING_UNREADABLE);
        }
        if (stalled && !wait)
            return false;
    }
}

void
haul_chunker_free(haul_chunker *chunker)
{
    haul_buffer_free(&chunker->held);
}
