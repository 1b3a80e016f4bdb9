/*
 * test_threads.c: the pipeline, chunker and decompressor together, as helpers come and go.
 *
 * The input is numbered lines, so the main thread can tell that it collects each one once and in
 * order.  test/safety/test_races.py runs this program under ThreadSanitizer.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/io/compress_stream.h"
#include "core/pipeline/pipeline.h"
#include "core/read/chunker.h"

#define LINES 100000
#define LINES_PER_MEMBER 30000
#define CHUNK_BYTES 2048

typedef struct job
{
    haul_piece piece;
    long first; /* the lines that work() found: first up to but not including next */
    long next;
} job;

typedef struct run
{
    haul_source source; /* first, so that a pointer to it leads here */
    const haul_buffer *input;
    size_t position;
    unsigned reads;
    haul_chunker chunker;
    job jobs[HAUL_MAX_JOBS];
} run;

/* Short reads, and stalls where they are allowed. */
static haul_read_result
read_input(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    run *self = (run *) source;

    if (++self->reads % 5 == 0 && !wait && !source->any_thread)
        return HAUL_READ_STALLED;
    *got =
        haul_min(haul_min(size, 1 + self->reads * 37 % 3000), self->input->length - self->position);
    memcpy(data, self->input->data + self->position, *got);
    self->position += *got;
    return *got > 0 ? HAUL_READ_DATA : HAUL_READ_END;
}

static size_t
cut_lines(const void *state, const char *data, size_t length)
{
    const char *last = memrchr(data, '\n', length);

    return last != NULL ? (size_t) (last - data) + 1 : 0;
}

static bool
fill(void *owner, int number)
{
    run *self = owner;

    haul_chunker_next(&self->chunker, &self->jobs[number].piece, true);
    return self->jobs[number].piece.ending == HAUL_ENDING_NONE;
}

static void
work(void *owner, int number, int worker)
{
    run *self = owner;
    job *mine = &self->jobs[number];
    const haul_chunk *chunk = &mine->piece.chunk;
    char *end;

    mine->first = mine->next = chunk->length > 0 ? strtol(chunk->data, NULL, 10) : LINES;
    for (const char *line = chunk->data; line < chunk->data + chunk->length; line = end + 1)
        if (strtol(line, &end, 10) == mine->next)
            mine->next++;
}

static void
append_output(void *output, const char *data, size_t length)
{
    assert_true(haul_buffer_append(output, data, length));
}

static void
use_no_helpers(void *output, haul_pipeline *pipeline)
{
}

static void
make_input(haul_compression compression, haul_buffer *input)
{
    haul_compress_owner owner = {input, compression, CHUNK_BYTES, .deliver = append_output,
                                 .adjust_helpers = use_no_helpers};
    haul_compress_stream *stream = compression ? haul_compress_stream_create(&owner) : NULL;
    haul_buffer member = {0};
    haul_error error;

    for (int line = 0; line < LINES; line++)
    {
        char text[16];

        haul_buffer_append(stream ? &member : input, text, sprintf(text, "%d\n", line));
        if (stream != NULL && (line % LINES_PER_MEMBER == 0 || line == LINES - 1))
            assert_true(haul_compress_stream_take(stream, &member, &error));
    }
    if (stream != NULL)
        assert_true(haul_compress_stream_finish(stream, &error));
    haul_compress_stream_destroy(stream);
    haul_buffer_free(&member);
}

/* Collects chunks until it has seen `stop_at` lines, changing the number of helpers all along. */
static void
collect_lines(run *self, haul_pipeline *pipeline, bool helpers_fill, long stop_at)
{
    bool more = !helpers_fill;
    long seen = 0;

    for (unsigned turn = 0; seen < stop_at; turn++)
    {
        int number;

        if (turn % 16 == 0)
            haul_pipeline_set_helpers(pipeline, (int) (3 + turn / 16 * 7) % 5);
        while (more && (number = haul_pipeline_claim(pipeline)) != HAUL_NO_JOB)
        {
            more = fill(self, number);
            haul_pipeline_submit(pipeline);
        }
        number = haul_pipeline_collect(pipeline, true);
        assert_int_not_equal(number, HAUL_NO_JOB);
        if (number == HAUL_NOT_YET)
            continue;
        assert_int_equal(self->jobs[number].first, seen);
        seen = self->jobs[number].next;
        haul_pipeline_release(pipeline);
    }
}

static void
run_once(const haul_buffer *input, haul_compression compression, bool any_thread, long stop_at)
{
    static const haul_reader lines = {.cut = cut_lines};
    run *self = calloc(1, sizeof(*self));
    haul_source *source = &self->source;
    haul_pipeline_owner owner = {.self = self, .work = work};
    haul_pipeline *pipeline;

    self->source = (haul_source){.read = read_input, .any_thread = any_thread};
    self->input = input;
    if (compression != HAUL_COMPRESSION_NONE)
        source = haul_decompress(source, compression, true);
    self->chunker = (haul_chunker){
        .source = source, .reader = &lines, .chunk_bytes = CHUNK_BYTES, .longest_row = 100};
    owner.fill = source->any_thread ? fill : NULL;
    pipeline = haul_pipeline_create(&owner);

    collect_lines(self, pipeline, owner.fill != NULL, stop_at);

    haul_pipeline_destroy(pipeline);
    if (source->close != NULL)
        source->close(source);
    haul_chunker_free(&self->chunker);
    for (size_t i = 0; i < HAUL_MAX_JOBS; i++)
        haul_buffer_free(&self->jobs[i].piece.buffer);
    free(self);
}

static void
run_every_way(long stop_at)
{
    for (int compression = 0; compression <= HAUL_COMPRESSION_LZ4; compression++)
    {
        haul_buffer input = {0};

        make_input(compression, &input);
        run_once(&input, compression, false, stop_at);
        run_once(&input, compression, true, stop_at);
        haul_buffer_free(&input);
    }
}

static void
every_line_arrives_once_and_in_order(void **state)
{
    run_every_way(LINES);
}

static void
the_main_thread_can_give_up_while_others_work(void **state)
{
    run_every_way(1);
    run_every_way(LINES / 3);
}

static void
vary_helpers(void *output, haul_pipeline *pipeline)
{
    haul_pipeline_set_helpers(pipeline, (int) (((haul_buffer *) output)->length / 20000 + 3) % 5);
}

/* Compresses the first half of the lines by copying, and the second as one member. */
static void
compress_lines(haul_compression compression, bool finishes, haul_buffer *output)
{
    haul_compress_stream *stream = haul_compress_stream_create(
        &(haul_compress_owner){output, compression, CHUNK_BYTES * 4, .deliver = append_output,
                               .adjust_helpers = vary_helpers});
    haul_buffer lines = {0};
    haul_buffer second_half = {0};
    haul_error error;

    make_input(HAUL_COMPRESSION_NONE, &lines);
    haul_buffer_append(&second_half, lines.data + lines.length / 2, (lines.length + 1) / 2);
    assert_true(haul_compress_stream_write(stream, lines.data, lines.length / 2, &error));
    assert_true(haul_compress_stream_take(stream, &second_half, &error));
    if (finishes)
        assert_true(haul_compress_stream_finish(stream, &error));
    haul_compress_stream_destroy(stream);
    haul_buffer_free(&lines);
    haul_buffer_free(&second_half);
}

static void
members_compressed_in_parallel_arrive_in_order(void **state)
{
    for (int compression = HAUL_COMPRESSION_GZIP; compression <= HAUL_COMPRESSION_LZ4;
         compression++)
    {
        haul_buffer output = {0};

        compress_lines(compression, true, &output);
        run_once(&output, compression, true, LINES);
        haul_buffer_free(&output);
    }
}

static void
an_unfinished_compressed_stream_reads_as_truncated(void **state)
{
    haul_buffer output = {0};
    run reader = {.source = {.read = read_input, .any_thread = true}, .input = &output};
    haul_source *source = haul_decompress(&reader.source, HAUL_COMPRESSION_ZSTD, false);
    haul_read_result result;
    haul_error error;
    char data[4096];
    size_t got;

    compress_lines(HAUL_COMPRESSION_ZSTD, false, &output);
    assert_true(output.length > 0);
    while ((result = source->read(source, data, sizeof(data), true, &got, &error)) ==
           HAUL_READ_DATA)
        continue;
    assert_int_equal(result, HAUL_READ_FAILED);
    assert_string_equal(error.message, "the zstd stream is truncated");
    source->close(source);
    haul_buffer_free(&output);
}

/* A task that adds up the numbers below `limit`, a few in each step. */
typedef struct sum_task
{
    haul_task task;
    long limit;
    long next;
    long sum;
} sum_task;

static bool
add_some(haul_task *task, int worker)
{
    sum_task *self = (sum_task *) task;

    for (int i = 0; i < 100 && self->next < self->limit; i++)
        self->sum += self->next++;
    return self->next == self->limit;
}

static void
each_step_of_a_task_is_done_once_as_helpers_come_and_go(void **state)
{
    sum_task tasks[200];
    haul_helpers helpers;

    haul_helpers_init(&helpers);
    for (long i = 0; i < (long) haul_lengthof(tasks); i++)
    {
        tasks[i] = (sum_task){{add_some, .in_background = i % 3 == 0}, .limit = i * 37};
        haul_task_submit(&helpers, &tasks[i].task);
        if (i % 20 == 0)
            haul_helpers_set_count(&helpers, (int) (i / 20 % 4));
    }

    /* The newest are awaited first, and the oldest ten are abandoned. */
    for (long i = (long) haul_lengthof(tasks) - 1; i >= 10; i--)
    {
        while (!haul_task_poll(&helpers, &tasks[i].task, true))
            continue;
        assert_int_equal(tasks[i].sum, i * 37 * (i * 37 - 1) / 2);
    }
    haul_helpers_destroy(&helpers);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_line_arrives_once_and_in_order),
        cmocka_unit_test(the_main_thread_can_give_up_while_others_work),
        cmocka_unit_test(each_step_of_a_task_is_done_once_as_helpers_come_and_go),
        cmocka_unit_test(members_compressed_in_parallel_arrive_in_order),
        cmocka_unit_test(an_unfinished_compressed_stream_reads_as_truncated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
