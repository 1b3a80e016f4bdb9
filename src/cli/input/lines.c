/*
 * lines.c: a source of a text file's rows, normalized, and without title, header and footer.
 *
 * Bytes wait in `held` until their meaning is certain, and then in `normalized` until it is certain
 * that they are not the footer. Both stay a block long, except under a longer quoted field. A file
 * that needs no change passes through neither.
 */
#include "cli/input/lines.h"

#include "cli/input/input_error.h"
#include "cli/input/normalize_csv.h"
#include "cli/input/split_fields.h"

#include <stdlib.h>

#define BLOCK_BYTES ((size_t) 128 << 10)

typedef struct line_source
{
    haul_source source;
    haul_source *text;
    const haul_file_profile *profile;
    uint64_t skip, drop; /* lines yet to be dropped unseen, and then once they are normalized */
    uint64_t *footer_lines;
    haul_csv_normalizer normalizer; /* without a delimiter if the format is not delimited */
    haul_buffer held;
    size_t undecided; /* how much was left in held by the last normalizing */
    haul_buffer normalized;
    size_t given, ready; /* normalized[given, ready) may be handed out */
    bool ended;
} line_source;

/* Removes the first `count` bytes of a buffer. */
static void
discard(haul_buffer *buffer, size_t count)
{
    if (count == 0)
        return;
    buffer->length -= count;
    memmove(buffer->data, buffer->data + count, buffer->length);
}

/* Removes the NUL bytes in place, and returns the new length. */
static size_t
strip_nuls(char *data, size_t length)
{
    size_t kept = 0;

    if (memchr(data, '\0', length) == NULL)
        return length;
    for (size_t i = 0; i < length; i++)
        if (data[i] != '\0')
            data[kept++] = data[i];
    return kept;
}

/*
 * Drops up to *count lines from the start of a buffer, and counts them down. With any_end, a CR
 * ends a line too, unless an LF may yet follow it.
 */
static void
drop_lines(haul_buffer *buffer, uint64_t *count, bool any_end, bool at_end)
{
    size_t at = 0;

    for (; *count > 0 && at < buffer->length; at++)
    {
        bool last = at + 1 == buffer->length;

        if (any_end && buffer->data[at] == '\r')
        {
            if (last && !at_end)
                break;
            *count -= last || buffer->data[at + 1] != '\n';
        }
        else
            *count -= buffer->data[at] == '\n';
    }
    discard(buffer, at);
}

/* Whether a byte may be part of a line that --skip-footer does not count. */
static bool
is_blank(const line_source *self, char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' ||
           (byte == HAUL_COMMENT_MARK && self->profile->options->comment != NULL) ||
           byte == self->normalizer.dialect.delimiter;
}

/* The offset at which the footer would start if the text ended here. Sets the footer's lines. */
static size_t
footer_start(const line_source *self, uint64_t *lines)
{
    const char *data = self->normalized.data;
    size_t at = self->normalized.length;
    uint64_t wanted = self->profile->options->footer.lines;

    for (*lines = 0; wanted > 0 && at > 0; (*lines)++)
    {
        bool blank = true;

        at -= data[at - 1] == '\n';
        for (; at > 0 && data[at - 1] != '\n'; at--)
            blank = blank && is_blank(self, data[at - 1]);
        wanted -= !blank;
    }
    return at;
}

/*
 * Moves what it can from `held` to `normalized`, drops the lines above the rows, and sets `ready`.
 */
static bool
normalize_held(line_source *self, haul_error *error)
{
    size_t used = self->held.length;
    uint64_t footer_lines;
    bool done;

    drop_lines(&self->held, &self->skip, true, self->ended);
    if (self->skip > 0)
        return true;
    discard(&self->normalized, self->given);
    if (self->normalizer.dialect.delimiter != '\0')
        done = haul_normalize_csv(&self->normalizer, self->held.data, self->held.length,
                                  self->ended, &used, &self->normalized);
    else
        done = haul_buffer_append(&self->normalized, self->held.data, used = self->held.length);
    if (!done)
        return haul_fail_memory(error);
    discard(&self->held, used);
    self->undecided = self->held.length;

    drop_lines(&self->normalized, &self->drop, false, self->ended);
    self->given = 0;
    self->ready = footer_start(self, &footer_lines);
    if (self->ended)
        *self->footer_lines = footer_lines;
    return true;
}

/* Reads a block into `held`, and normalizes what it can. That may make nothing ready. */
static haul_read_result
refill(line_source *self, bool wait, haul_error *error)
{
    size_t limit = self->profile->longest_row;
    char *room = haul_buffer_reserve(&self->held, BLOCK_BYTES);
    haul_read_result result;
    size_t got = 0;

    if (room == NULL || haul_max(self->undecided, self->normalized.length - self->ready) > limit)
    {
        if (room == NULL)
            haul_fail_memory(error);
        else
            haul_fail_row(error, "Look for an unclosed quote in this row, or raise --max-row-size.",
                          "%s is longer than the limit of %zu bytes",
                          self->undecided > limit ? "a quoted field" : "the footer", limit);
        return HAUL_READ_FAILED;
    }
    result = self->text->read(self->text, room, BLOCK_BYTES, wait, &got, error);
    if (result == HAUL_READ_STALLED || result == HAUL_READ_FAILED)
        return result;
    self->ended = result == HAUL_READ_END;
    if (!self->ended)
        self->held.length += self->profile->options->strip_nul ? strip_nuls(room, got) : got;

    /* A long field is looked at again only when it has doubled, which keeps the work linear. */
    if (!self->ended && self->undecided > BLOCK_BYTES &&
        self->held.length <= haul_min(2 * self->undecided, limit))
        return HAUL_READ_DATA;
    return normalize_held(self, error) ? HAUL_READ_DATA : HAUL_READ_FAILED;
}

/* Whether bytes may pass straight through: none are waiting, and none are to be dropped. */
static bool
has_nothing_to_hold(const line_source *self)
{
    const haul_file_options *options = self->profile->options;

    return self->held.length == 0 && !self->ended && self->normalizer.dialect.delimiter != '\0' &&
           !options->strip_nul && self->skip + self->drop + options->footer.lines == 0;
}

/*
 * Reads into the caller's memory, and takes back only what follows the first byte that needs a
 * change. *got may be 0.
 */
static haul_read_result
read_in_place(line_source *self, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    size_t length = 0;
    haul_read_result result = self->text->read(self->text, data, size, wait, &length, error);

    if (result != HAUL_READ_DATA)
        return result;
    *got = haul_skip_normal_csv(&self->normalizer, data, length);
    if (haul_buffer_append(&self->held, data + *got, length - *got) ? normalize_held(self, error)
                                                                    : haul_fail_memory(error))
        return HAUL_READ_DATA;
    return HAUL_READ_FAILED;
}

/* The haul_source.read: gives out what is ready, after reading until something is. */
static haul_read_result
lines_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    line_source *self = (line_source *) source;

    for (*got = 0; self->given == self->ready;)
    {
        haul_read_result result = HAUL_READ_END;

        if (has_nothing_to_hold(self))
            result = read_in_place(self, data, size, wait, got, error);
        else if (!self->ended)
            result = refill(self, wait, error);
        if (result != HAUL_READ_DATA || *got > 0)
            return result;
    }
    *got = haul_min(size, self->ready - self->given);
    memcpy(data, self->normalized.data + self->given, *got);
    self->given += *got;
    return HAUL_READ_DATA;
}

static void
lines_close(haul_source *source)
{
    line_source *self = (line_source *) source;

    haul_buffer_free(&self->held);
    haul_buffer_free(&self->normalized);
    free(self);
}

haul_source *
haul_lines(haul_source *text, const haul_file_profile *profile, uint64_t *footer_lines)
{
    line_source *self = haul_alloc(1, sizeof(*self));

    *self = (line_source){.source = {lines_read, lines_close, text->any_thread},
                          .text = text,
                          .profile = profile,
                          .skip = profile->skipped_lines,
                          .drop = profile->title_lines + profile->header_lines,
                          .footer_lines = footer_lines,
                          .normalizer.dialect = profile->dialect};
    return &self->source;
}
