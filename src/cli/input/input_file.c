/*
 * input_file.c: reads a file's bytes as often as needed, and stacks the chain of sources on them.
 *
 * Detection reads a file's start several times, and may scan all of it.  A pipe's bytes are
 * recorded for that.  The temporary file has no name, so nothing is left however the command ends.
 */
#include "cli/input/input_file.h"

#include "cli/common/atomic_file.h"
#include "cli/input/input_error.h"
#include "cli/input/json_rows.h"
#include "cli/input/lines.h"
#include "cli/input/normalize_csv.h"
#include "cli/input/split_fields.h"
#include "cli/input/transcode.h"
#include "core/scan/kernel.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_ROW_LIMIT ((size_t) 256 << 20)
#define KEPT_IN_MEMORY ((size_t) 8 << 20)

/* Keeps bytes that have just come from a stream, for the next pass. */
static bool
record(haul_input_file *file, const char *data, size_t length, haul_error *error)
{
    if (file->kept.length < KEPT_IN_MEMORY)
        return haul_buffer_append(&file->kept, data, length) || haul_fail_memory(error);
    if (file->spill < 0)
        file->spill = haul_scratch_file();
    haul_write_all(file->spill, data, length, "a temporary copy of the input");
    file->spilled += length;
    return true;
}

/*
 * As read(), from the file, the recording or the stream, wherever the next byte is. EAGAIN means
 * that a stream was silent for a moment.
 */
static ssize_t
read_next(haul_input_file *file, char *data, size_t size)
{
    uint64_t position = file->position;
    haul_location *location = file->location;

    if (file->is_file)
        return location->routine->read_at(location, data, size, position);
    if (position < file->kept.length)
    {
        size = haul_min(size, file->kept.length - position);
        memcpy(data, file->kept.data + position, size);
        return (ssize_t) size;
    }
    if (position < file->kept.length + file->spilled)
        return pread(file->spill, data, size, (off_t) (position - file->kept.length));
    return file->drained ? 0 : location->routine->read(location, data, size);
}

/*
 * The haul_source.read of `bytes`. A wait for a stream also ends when another thread of the load
 * has failed.
 */
static haul_read_result
bytes_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    haul_input_file *file =
        (haul_input_file *) ((char *) source - offsetof(haul_input_file, bytes));
    bool fresh = !file->is_file && file->position >= file->kept.length + file->spilled;
    ssize_t count;

    while ((count = read_next(file, data, size)) < 0)
    {
        if ((errno != EINTR && errno != EAGAIN) || (wait && haul_failure_is_pending()))
        {
            (void) haul_fail_with_cause(error, "could not read the file");
            return HAUL_READ_FAILED;
        }
        if (!wait && !file->is_file)
            return HAUL_READ_STALLED;
    }
    if (count == 0)
    {
        file->drained = true;
        return HAUL_READ_END;
    }
    if (fresh && file->recording && !record(file, data, (size_t) count, error))
        return HAUL_READ_FAILED;
    file->position += (uint64_t) count;
    *got = (size_t) count;
    return HAUL_READ_DATA;
}

/* Opens the file's location, or throws.  For standard input, only examining it can fail. */
static const haul_location *
open_location(haul_input_file *file)
{
    if ((file->location = haul_location_open(file->path)) == NULL)
        haul_input_throw(file->profile.name, haul_cause_kind(), 0, "", "could not %s the file: %s",
                         strcmp(file->path, "-") == 0 ? "examine" : "open", haul_cause());
    file->is_file = file->bytes.any_thread = file->location->status.kind == HAUL_LOCATION_FILE;
    return file->location;
}

void
haul_input_file_open(haul_input_file *file, const char *path, const haul_file_options *options)
{
    *file =
        (haul_input_file){.path = path, .spill = -1, .whole_copy = -1, .bytes.read = bytes_read};
    file->profile = (haul_file_profile){
        .name = strcmp(path, "-") == 0 ? "standard input" : path,
        .host = &haul_kernel_find("auto")->host,
        .options = options,
        .longest_row = options->max_row_bytes > 0 ? options->max_row_bytes : DEFAULT_ROW_LIMIT,
        .newline = "\n"};
    (void) open_location(file);
}

static void
drop_whole_copy(haul_input_file *file)
{
    if (file->whole_copy >= 0)
        (void) close(file->whole_copy);
    file->whole_copy = -1;
}

void
haul_input_file_close(haul_input_file *file)
{
    if (file == NULL)
        return;
    haul_input_file_end_pass(file);
    haul_location_close(file->location);
    drop_whole_copy(file);
    if (file->spill >= 0)
        (void) close(file->spill);
    haul_buffer_free(&file->kept);
    haul_arena_free(&file->profile.arena);
    free(file);
}

void
haul_input_file_end_pass(haul_input_file *file)
{
    /* A source may have a thread that reads the one beneath, so they close from the top. */
    while (file->filter_count > 0)
    {
        haul_source *filter = file->filters[--file->filter_count];

        filter->close(filter);
    }
    file->top = NULL;
    haul_row_lines_release(file->row_lines);
    file->row_lines = NULL;
}

void
haul_input_file_release(haul_input_file *file)
{
    haul_input_file_end_pass(file);
    if (file->is_file && !file->location->is_standard_input)
    {
        haul_location_close(file->location);
        file->location = NULL;
        drop_whole_copy(file);
    }
}

/* A haul_stream.read on the top of the chain, which waits as long as it takes. */
static bool
stream_read(haul_stream *stream, char *data, size_t size, size_t *got, haul_error *error)
{
    haul_input_file *file = (haul_input_file *) stream;
    haul_read_result result = HAUL_READ_STALLED;

    while (result == HAUL_READ_STALLED)
        result = file->top->read(file->top, data, size, true, got, error);
    file->stream_ended = result == HAUL_READ_END;
    if (file->stream_ended)
        *got = 0;
    return result != HAUL_READ_FAILED;
}

/* A haul_stream.read_at, for a chain that has no filter. */
static bool
stream_read_at(haul_stream *stream, char *data, size_t size, uint64_t offset, haul_error *error)
{
    haul_input_file *file = (haul_input_file *) stream;

    file->position = offset + size;
    return haul_location_read_exactly(file->location, data, size, offset) ||
           haul_fail_with_cause(error, "could not read the file");
}

/* A haul_stream.interrupted.  An interrupt ends the command from its signal handler. */
static bool
never_interrupted(haul_stream *stream)
{
    return false;
}

/* Puts a new filter on top of the chain, and returns it.  NULL means that memory ran out. */
static haul_source *
stack(haul_input_file *file, haul_source *filter)
{
    haul_assert(file->filter_count < haul_lengthof(file->filters));
    file->filters[file->filter_count] = haul_need(filter);
    return file->filters[file->filter_count++];
}

/* Stacks the filter that gives a text the form which its format reads, if the text lacks that. */
static haul_source *
stack_rewriter(haul_input_file *file, haul_source *text)
{
    const haul_file_profile *profile = &file->profile;

    if (profile->delimited &&
        (haul_splits_fields(profile->options) || profile->options->comment != NULL))
        return stack(file, haul_split_fields(text, profile));
    if (profile->json_shape == HAUL_JSON_CR_LINES)
        return stack(file, haul_json_lines_of_cr(text));
    if (profile->json_shape != HAUL_JSON_ARRAY)
        return text;
    file->row_lines = haul_row_lines_create();
    return stack(file, haul_json_array_rows(text, profile->array_path, file->row_lines));
}

void
haul_input_file_begin_pass(haul_input_file *file, bool last_pass)
{
    const haul_file_profile *profile = &file->profile;
    haul_charset charset = haul_input_file_charset(file);
    const haul_location *location = file->location != NULL ? file->location : open_location(file);
    haul_source *top = &file->bytes;

    haul_input_file_end_pass(file);
    file->position = 0;
    file->recording = !last_pass;

    /* A thread that reads ahead is only worth it, and only safe for a pipe, on the last pass. */
    if (profile->compression != HAUL_COMPRESSION_NONE)
        top = stack(file, haul_decompress(top, profile->compression, last_pass));
    if (profile->unpacker != NULL)
        top = stack(file, profile->unpacker->open(file, top, last_pass));
    if (charset.converted || charset.open || charset.mark_length > 0)
        top = stack(file, haul_decode(top, &charset, &file->is_western));
    if (profile->textual)
        top = stack_rewriter(file, top);
    if (profile->textual && (profile->dialect.delimiter != '\0' || profile->options->strip_nul ||
                             profile->skipped_lines + profile->options->footer.lines > 0))
        top = stack(file, haul_lines(top, profile, &file->footer_lines));

    file->top = top;
    file->stream_ended = false;
    file->stream = (haul_stream){.read = stream_read, .interrupted = never_interrupted, .file = -1};

    /* A format may use the descriptor only if that holds just the bytes of the stream. */
    if (top == &file->bytes && file->is_file && location->start == 0)
        file->stream.file = location->descriptor;
    if (file->stream.file >= 0 && lseek(file->stream.file, 0, SEEK_SET) < 0)
        haul_input_throw(profile->name, HAUL_ERROR_IO, 0, "", "could not seek in the file: %m");
    if (top == &file->bytes && location->has_ranges && profile->format != NULL &&
        (profile->format->flags & HAUL_FORMAT_RANGES) != 0)
    {
        file->stream.file = HAUL_BY_RANGES;
        file->stream.size = location->status.size;
        file->stream.read_at = stream_read_at;
    }
}

haul_charset
haul_input_file_charset(const haul_input_file *file)
{
    if (!file->is_western)
        return file->profile.charset;
    return (haul_charset){.name = HAUL_WESTERN, .converted = true, .guessed = true, .open = true};
}

void
haul_explain_byte(const haul_input_file *file, const char *at, size_t length, haul_error *error)
{
    haul_charset charset = haul_input_file_charset(file);
    const size_t marker = strlen(HAUL_STRAY_QUOTE);
    const char *hint = "Name the file's encoding with --encoding, such as WIN1252.";

    if (*at == '\0')
        haul_fail_row(error, "Pass --strip-nul to remove such bytes.",
                      "the row has a NUL byte, which no value can hold");
    else if (length >= marker && memcmp(at, HAUL_STRAY_QUOTE, marker) == 0)
        haul_fail_row(error,
                      "A quote inside a quoted field must be doubled. If the file does it another "
                      "way, pass --escape or --quote none.",
                      "a field has an unclosed quote, or text after its quotes");
    else if (length >= marker && memcmp(at, HAUL_STRAY_BREAK, marker) == 0)
        haul_fail_row(error, "", "byte 0x1f cannot be loaded with --widths or such a --delimiter");
    else if (charset.converted)
        haul_fail_row(error, hint, "a byte is not valid in %s", charset.name);
    else
        haul_fail_row(error, hint, "byte 0x%02x is not valid in UTF-8", *at & 0xFF);
}
