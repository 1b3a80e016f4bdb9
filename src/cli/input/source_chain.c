/*
 * source_chain.c: the sources between a file and its reader: saved, unpacked, decoded, lines.
 *
 * Each step of detection adds a layer, so the stack is built again from the file's start after
 * each.  A layer may have a thread that reads the one beneath, so they close from the top.
 */
#include "cli/detect/findings.h"

#include "cli/detect/keys.h"
#include "cli/input/lines.h"
#include "cli/common/text.h"

#define START_BYTES ((size_t) 256 << 10)

/* The start grows to this if that is what it takes to hold a few rows. */
#define LONGEST_START ((size_t) 4 << 20)
#define FEWEST_LINES 8

/* A pipe that has given some lines and then nothing for this many polls is judged by those. */
#define PATIENCE 10

static void
close_source(haul_source **source)
{
    if (*source != NULL && (*source)->close != NULL)
        (*source)->close(*source);
    *source = NULL;
}

void
haul_stack_close(haul_findings *found)
{
    close_source(&found->lines);
    close_source(&found->decoded);
    close_source(&found->unpacked);
    found->input.source = NULL;
}

static bool
stream_read(haul_stream *stream, char *data, size_t size, size_t *got, haul_error *error)
{
    haul_findings *found = (haul_findings *) ((char *) stream - offsetof(haul_findings, stream));
    haul_source *source = found->input.source;
    haul_read_result result = HAUL_READ_STALLED;

    while (result == HAUL_READ_STALLED)
        result = source->read(source, data, size, true, got, error);
    found->stream_ended = result == HAUL_READ_END;
    if (found->stream_ended)
        *got = 0;
    return result != HAUL_READ_FAILED;
}

/* An interrupt ends the command from its signal handler. */
static bool
never_interrupted(haul_stream *stream)
{
    (void) stream;
    return false;
}

bool
haul_restart(haul_findings *found, bool again, haul_problem *problem)
{
    const haul_file_options *options = found->options;
    haul_source *top = &found->saved.source;
    haul_line_plan plan = {.dialect = found->dialect.delimiter != '\0' ? &found->dialect : NULL,
                           .strip_nul = options->strip_nul,
                           .skip = found->skipped_unseen,
                           .drop = found->title_lines + found->header_lines,
                           .footer = options->skip_footer,
                           .longest_row = found->input.longest_row,
                           .footer_lines = &found->footer_lines};
    haul_error error;

    haul_stack_close(found);
    if (!haul_saved_rewind(&found->saved, again, &error))
        return haul_refuse_for(problem, &error, 0);

    /* A thread reads ahead, which is only worth it, and only safe for a pipe, the last time. */
    if (found->input.compression != HAUL_COMPRESSION_NONE)
        top = found->unpacked = haul_need(haul_decompress(top, found->input.compression, !again));
    if (found->charset.converted || found->charset.open || found->charset.mark_length > 0)
        top = found->decoded = haul_need(haul_decode(top, &found->charset));
    if (found->textual && (plan.dialect || plan.strip_nul || plan.skip + plan.footer > 0))
        top = found->lines = haul_need(haul_lines(top, &plan));

    found->input.source = top;
    found->input.stream = &found->stream;
    found->stream_ended = false;
    found->stream =
        (haul_stream){.read = stream_read, .interrupted = never_interrupted, .file = -1};
    if (top == &found->saved.source && found->saved.regular && found->saved.start == 0)
        found->stream.file = found->saved.file;
    return true;
}

bool
haul_read_start(haul_findings *found, haul_problem *problem)
{
    haul_buffer *start = &found->start;
    haul_read_result result = HAUL_READ_DATA;
    size_t lines = 0;
    int stalls = found->start_stalled ? PATIENCE - 1 : 0;
    haul_error error;

    if (!haul_restart(found, true, problem))
        return false;
    start->length = 0;
    while (result != HAUL_READ_END && (stalls < PATIENCE || lines < 2) &&
           start->length < (lines < FEWEST_LINES ? LONGEST_START : START_BYTES))
    {
        char *room = haul_need(haul_buffer_reserve(start, START_BYTES));
        size_t got = 0;

        result = found->input.source->read(found->input.source, room, START_BYTES, lines < 2, &got,
                                           &error);
        if (result == HAUL_READ_FAILED)
            return haul_refuse_for(problem, &error, 0);
        stalls += result == HAUL_READ_STALLED;
        for (size_t i = 0; result == HAUL_READ_DATA && i < got; i++, start->length++)
            lines += room[i] == '\n' || room[i] == '\r';
    }
    found->start_is_whole = result == HAUL_READ_END;
    found->start_stalled = result == HAUL_READ_STALLED;
    return true;
}

bool
haul_reader_open(haul_findings *found, haul_problem *problem)
{
    haul_input *input = &found->input;
    const char *null = found->backslash_null ? "\\N" : NULL;
    haul_error error = {0};

    /* The reader takes one spelling.  In text, only it sees a backslash before that is decoded. */
    for (size_t i = 0; i < found->options->null_count; i++)
        if (i == 0 || (!found->dialect.csv && strcmp(found->options->nulls[i], "\\N") == 0))
            null = found->options->nulls[i];
    if (input->state != NULL)
        input->reader->close(input->state);
    input->reader = input->format->reader;
    input->setup.column_count = found->field_count;
    if (found->delimited)
    {
        input->setup.options = found->reader_options;
        input->setup.option_count =
            haul_dialect_options(&found->dialect, null, &found->pool, found->reader_options);
    }
    input->state = input->reader->open(&input->setup, &error);
    if (input->state == NULL)
        return haul_refuse_for(problem, &error, 0);
    haul_keys_guide(found);
    return true;
}
