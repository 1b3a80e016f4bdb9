/*
 * test_chunker.c: what the chunker does with unusually long rows and chunks.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "core/read/chunker.h"

#define CHUNK_BYTES ((size_t) 1024)
#define HUGE_BYTES ((size_t) 64 << 20)

/* A sender that has sent `left` more bytes, of which the last ends a line, and then pauses. */
typedef struct pausing_source
{
    haul_source source;
    size_t left;
} pausing_source;

static haul_read_result
read_until_pause(haul_source *source, char *data, size_t size, bool wait, size_t *got,
                 haul_error *error)
{
    pausing_source *self = (pausing_source *) source;

    if (self->left == 0)
    {
        assert_false(wait);
        return HAUL_READ_STALLED;
    }
    *got = haul_min(size, self->left);
    self->left -= *got;
    memset(data, 'x', *got);
    if (self->left == 0)
        data[*got - 1] = '\n';
    return HAUL_READ_DATA;
}

static size_t
cut_lines(const void *state, const char *data, size_t length)
{
    const char *last = memrchr(data, '\n', length);

    return last != NULL ? (size_t) (last - data) + 1 : 0;
}

static void
a_long_row_does_not_wait_for_the_pause_after_it(void **state)
{
    static const haul_reader lines = {.cut = cut_lines};

    for (size_t length = CHUNK_BYTES / 2; length < 100 * CHUNK_BYTES; length += 997)
    {
        pausing_source input = {{.read = read_until_pause}, length};
        haul_chunker chunker = {.source = &input.source,
                                .reader = &lines,
                                .chunk_bytes = CHUNK_BYTES,
                                .longest_row = HUGE_BYTES};
        haul_piece piece = {0};

        assert_true(haul_chunker_next(&chunker, &piece, true));
        assert_int_equal(piece.chunk.length, length);
        haul_buffer_free(&piece.buffer);
        haul_chunker_free(&chunker);
    }
}

/* Makes a chunk of as many bytes as the state says. */
static bool
fetch_bytes(void *state, haul_stream *input, haul_buffer *chunk, haul_error *error)
{
    assert_non_null(haul_buffer_reserve(chunk, *(size_t *) state));
    chunk->length += *(size_t *) state;
    return true;
}

static void
a_piece_does_not_keep_the_memory_of_a_huge_fetch(void **state)
{
    static const haul_reader fetcher = {.fetch = fetch_bytes};
    size_t length = HUGE_BYTES;
    haul_chunker chunker = {.reader = &fetcher, .state = &length, .chunk_bytes = CHUNK_BYTES};
    haul_piece piece = {0};

    assert_true(haul_chunker_next(&chunker, &piece, true));
    assert_int_equal(piece.chunk.length, HUGE_BYTES);
    length = CHUNK_BYTES;
    assert_true(haul_chunker_next(&chunker, &piece, true));
    assert_int_equal(piece.chunk.length, CHUNK_BYTES);
    assert_true(piece.buffer.capacity < HUGE_BYTES);
    haul_buffer_free(&piece.buffer);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_row_does_not_wait_for_the_pause_after_it),
        cmocka_unit_test(a_piece_does_not_keep_the_memory_of_a_huge_fetch),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
