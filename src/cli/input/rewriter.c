/*
 * rewriter.c: reads text a block at a time, has it rewritten, and gives out the result.
 */
#include "cli/input/rewriter.h"

#include "cli/input/input_error.h"

#include <stdlib.h>

#define BLOCK_BYTES ((size_t) 128 << 10)

/* Reads a block, and rewrites what it can.  Sets `after`, and may leave `out` empty. */
static void
refill(haul_rewriter *self, bool wait)
{
    char *room = haul_buffer_reserve(&self->held, BLOCK_BYTES);
    size_t got = 0, used = 0;
    bool at_end;

    self->out.length = self->given = 0;
    self->after = HAUL_READ_FAILED;
    if (room == NULL)
        haul_fail_memory(&self->error);
    else if (self->unused > self->longest_row)
        haul_fail_row(&self->error,
                      "Look for an unclosed quote in this row, or raise --max-row-size.",
                      "a row is longer than %zu bytes", self->longest_row);
    else
        self->after = self->text->read(self->text, room, BLOCK_BYTES, wait, &got, &self->error);
    at_end = self->after == HAUL_READ_END;
    if (self->after != HAUL_READ_DATA && !at_end)
        return;
    self->held.length += at_end ? 0 : got;

    /* A long row is looked at again only when it has doubled, which keeps the work linear. */
    if (!at_end && self->unused > BLOCK_BYTES &&
        self->held.length <= haul_min(2 * self->unused, self->longest_row))
        return;
    if (!self->rewrite(self, self->held.data, self->held.length, at_end, &used, &self->out,
                       &self->error))
        self->after = HAUL_READ_FAILED;
    self->unused = self->held.length -= used;
    memmove(self->held.data, self->held.data + used, self->unused);
}

/* The haul_source.read. */
static haul_read_result
rewriter_read(haul_source *source, char *data, size_t size, bool wait, size_t *got,
              haul_error *error)
{
    haul_rewriter *self = (haul_rewriter *) source;

    while (self->given == self->out.length)
    {
        if (self->after == HAUL_READ_FAILED)
            *error = self->error;
        if (self->after == HAUL_READ_FAILED || self->after == HAUL_READ_END)
            return self->after;
        refill(self, wait);
        if (self->after == HAUL_READ_STALLED)
            return HAUL_READ_STALLED;
    }
    *got = haul_min(size, self->out.length - self->given);
    memcpy(data, self->out.data + self->given, *got);
    self->given += *got;
    return HAUL_READ_DATA;
}

static void
rewriter_close(haul_source *source)
{
    haul_rewriter *self = (haul_rewriter *) source;

    haul_buffer_free(&self->held);
    haul_buffer_free(&self->out);
    free(self);
}

haul_source *
haul_rewriter_start(haul_rewriter *rewriter, haul_source *text, haul_rewrite *rewrite,
                    size_t longest_row)
{
    *rewriter = (haul_rewriter){.source = {rewriter_read, rewriter_close},
                                .text = text,
                                .rewrite = rewrite,
                                .longest_row = longest_row};
    return &rewriter->source;
}
