/*
 * input_file.c: builds and frees the chain of sources above a file's bytes.
 */
#include "cli/input/input_file.h"

#include "cli/input/input_error.h"
#include "cli/input/lines.h"
#include "cli/input/normalize_csv.h"
#include "cli/input/transcode.h"

#include <stdlib.h>
#include <unistd.h>

void
haul_input_file_close(haul_input_file *file)
{
    if (file == NULL)
        return;
    haul_input_file_end_pass(file);
    haul_rewindable_close(&file->bytes);
    haul_arena_free(&file->profile.arena);
    free(file);
}

void
haul_input_file_end_pass(haul_input_file *file)
{
    /* A source may have a thread that reads the one beneath, so they close from the top. */
    for (size_t i = haul_lengthof(file->filters); i-- > 0; file->filters[i] = NULL)
        if (file->filters[i] != NULL)
            file->filters[i]->close(file->filters[i]);
    file->top = NULL;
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

/* A haul_stream.interrupted.  An interrupt ends the command from its signal handler. */
static bool
never_interrupted(haul_stream *stream)
{
    return false;
}

void
haul_input_file_begin_pass(haul_input_file *file, bool last_pass)
{
    const haul_file_profile *profile = &file->profile;
    haul_charset charset = haul_input_file_charset(file);
    haul_source *top = &file->bytes.source;

    haul_input_file_end_pass(file);
    haul_rewindable_rewind(&file->bytes, last_pass);

    /* A thread that reads ahead is only worth it, and only safe for a pipe, on the last pass. */
    if (profile->compression != HAUL_COMPRESSION_NONE)
        top = file->filters[0] = haul_need(haul_decompress(top, profile->compression, last_pass));
    if (charset.converted || charset.open || charset.mark_length > 0)
        top = file->filters[1] = haul_need(haul_decode(top, &charset, &file->is_western));
    if (profile->textual && (profile->dialect.delimiter != '\0' || profile->options->strip_nul ||
                             profile->skipped_lines + profile->options->footer.lines > 0))
        top = file->filters[2] = haul_lines(top, profile, &file->footer_lines);

    file->top = top;
    file->stream_ended = false;
    file->stream = (haul_stream){.read = stream_read, .interrupted = never_interrupted, .file = -1};

    /* A format may use the descriptor only if that holds just the bytes of the stream. */
    if (top == &file->bytes.source && file->bytes.is_file && file->bytes.location->start == 0)
        file->stream.file = file->bytes.location->descriptor;
    if (file->stream.file >= 0 && lseek(file->stream.file, 0, SEEK_SET) < 0)
        haul_input_throw(profile->name, HAUL_ERROR_IO, 0, "", "could not seek in the file: %m");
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
    else if (charset.converted)
        haul_fail_row(error, hint, "a byte is not valid in %s", charset.name);
    else
        haul_fail_row(error, hint, "byte 0x%02x is not valid in UTF-8", *at & 0xFF);
}
