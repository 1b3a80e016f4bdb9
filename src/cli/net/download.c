/*
 * download.c: keeps one response open, and asks for another range when a read lies outside it.
 *
 * A read after a jump asks for just its own bytes, as suits Parquet.  While reads follow on from
 * each other, each range is several times as long as all before it, so a large file takes a few
 * requests.  The start of the file is kept, because detection reads it again and again.
 *
 * A response that is cut is asked for again from where it stopped.  A server that ignores ranges
 * then sends the file from its start, and the bytes before that place are passed over.  Jumping
 * about in such a file would take quadratic time, so the first jump makes a copy of it.
 */
#include "cli/net/download.h"

#include "cli/net/copy.h"

#include <stdlib.h>

#define KEPT_START_BYTES ((size_t) 1 << 20)
#define RANGE_GROWTH 8

/* Reading and dropping this much of an open response is cheaper than a new request. */
#define LONGEST_SKIP ((uint64_t) 256 << 10)

struct haul_download
{
    haul_remote_file *file;
    haul_http *http;
    haul_request request;
    uint64_t next, end;          /* the part of the file that the open response has yet to give */
    uint64_t run_start, run_end; /* the latest reads that followed on from each other */
    haul_buffer start;           /* the file's first bytes */
};

haul_download *
haul_download_open(haul_remote_file *file)
{
    haul_download *self = haul_alloc(1, sizeof(*self));

    self->file = file;
    self->http = haul_http_borrow();
    return self;
}

void
haul_download_close(haul_download *self)
{
    haul_http_give_back(self->http);
    haul_buffer_free(&self->start);
    free(self);
}

/* Opens a response that holds the byte at `offset`, and if possible the `size` bytes from there. */
static bool
request_range(haul_download *self, size_t size, uint64_t offset)
{
    uint64_t length = haul_max(size, (offset - self->run_start) * RANGE_GROWTH);
    haul_extent extent;

    if (offset < KEPT_START_BYTES && self->run_start == 0)
        length = haul_max(length, KEPT_START_BYTES - offset);
    self->request.http.first = offset;
    self->request.http.length = haul_min(length, self->file->size - offset);
    self->next = self->end = 0;
    if (!haul_remote_get(self->file, &self->request, self->http, &extent))
        return false;
    if (extent.first < offset)
        self->file->ignores_ranges = true;
    self->next = extent.first;
    self->end = extent.end;
    return true;
}

/* Reads at least one of the bytes from the server, or fails. */
static ssize_t
receive(haul_download *self, char *data, size_t size, uint64_t offset)
{
    bool is_open =
        self->next <= offset && offset < self->end && offset - self->next <= LONGEST_SKIP;

    for (self->request.failures = 0; is_open || request_range(self, size, offset);)
    {
        /* Bytes that are passed over go to the caller's room too. */
        bool skips = self->next < offset;
        ssize_t count = haul_http_read(self->http, data,
                                       haul_min(size, (skips ? offset : self->end) - self->next));

        is_open = count > 0;
        if (is_open)
        {
            self->next += (uint64_t) count;
            if (!skips)
                return count;
            continue;
        }
        self->next = self->end = 0;
        if (count == 0)
            (void) haul_set_cause("the download is not as long as the server said");
        if (count == 0 || !haul_request_may_repeat(&self->request, self->http))
            break;
    }
    return -1;
}

static ssize_t
read_some(haul_download *self, char *data, size_t size, uint64_t offset)
{
    bool is_jump = offset < self->run_end || offset - self->run_end > LONGEST_SKIP;
    ssize_t count;

    if (offset < self->start.length)
    {
        size = haul_min(size, self->start.length - offset);
        memcpy(data, self->start.data + offset, size);
        return (ssize_t) size;
    }
    if (is_jump && offset > self->start.length && self->file->ignores_ranges &&
        !self->file->is_copied && !haul_copy_pinned(self->file, self->http))
        return -1;
    if (self->file->is_copied)
        return haul_copy_read_at(self->file, data, size, offset);

    if (is_jump)
        self->run_start = offset == self->start.length ? 0 : offset;
    if ((count = receive(self, data, size, offset)) < 0)
        return -1;
    self->run_end = offset + (uint64_t) count;

    /* Without the memory, the start is only read again. */
    if (offset == self->start.length && offset < KEPT_START_BYTES)
        (void) haul_buffer_append(&self->start, data,
                                  haul_min((size_t) count, KEPT_START_BYTES - offset));
    return count;
}

ssize_t
haul_download_read_at(haul_download *self, char *data, size_t size, uint64_t offset)
{
    size = offset < self->file->size ? haul_min(size, self->file->size - offset) : 0;
    for (size_t done = 0; done < size;)
    {
        ssize_t count = read_some(self, data + done, size - done, offset + done);

        if (count <= 0)
            return -1;
        done += (size_t) count;
    }
    return (ssize_t) size;
}
