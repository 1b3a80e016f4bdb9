/*
 * copy.c: keeps all the copies one after another in a single temporary file, so that thousands of
 * them need one descriptor.  A download that is cut starts over.
 */
#include "cli/net/copy.h"

#include "cli/common/atomic_file.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define PIECE_BYTES ((size_t) 256 << 10)

static _Atomic int copies = -1;
static pthread_mutex_t append_mutex = PTHREAD_MUTEX_INITIALIZER;
static uint64_t copies_length;

/* Writes a response's body after the finished copies.  Sets *is_cut if reading is what failed. */
static bool
save_body(haul_http *http, char *piece, uint64_t *length, bool *is_cut)
{
    ssize_t count;

    for (*length = 0; (count = haul_http_read(http, piece, PIECE_BYTES)) > 0;)
        for (ssize_t done = 0, written; done < count; done += written, *length += (size_t) written)
            if ((written = pwrite(copies, piece + done, (size_t) (count - done),
                                  (off_t) (copies_length + *length))) < 0)
                return haul_set_cause("could not write a temporary copy: %m");
    *is_cut = count < 0;
    return count == 0;
}

static bool
start_whole(const haul_remote_file *file, bool is_pinned, haul_request *request, haul_http *http)
{
    haul_extent extent;

    if (is_pinned ? !haul_remote_get(file, request, http, &extent)
                  : !haul_request_start(request, http))
        return false;
    if (haul_is_part(http) &&
        !(haul_extent_of(http, &extent) && extent.first == 0 && extent.end == extent.size))
        return haul_set_cause("the server sent a range, and not the whole file");
    return request->status == HAUL_STATUS_OK ||
           haul_set_cause("the server answered %d, and not with the file", request->status);
}

static bool
copy_file(haul_remote_file *file, haul_http *http, bool is_pinned, bool is_started)
{
    haul_request request = {.name = file->name, .http.method = "GET"};
    int made = copies < 0 ? haul_scratch_file() : -1;
    char *piece = haul_alloc(PIECE_BYTES, 1);
    uint64_t length = 0;
    bool is_saved, is_cut;

    if (made >= 0 && !atomic_compare_exchange_strong(&copies, &(int){-1}, made))
        close(made);
    pthread_mutex_lock(&append_mutex);
    do
    {
        is_cut = false;
        is_saved = (is_started || start_whole(file, is_pinned, &request, http)) &&
                   save_body(http, piece, &length, &is_cut);
        is_started = false;
    } while (is_cut && haul_request_may_repeat(&request, http));
    if (is_saved && is_pinned && length != file->size)
        is_saved = haul_set_cause("the download is not as long as the server said");
    if (is_saved)
    {
        file->size = length;
        file->copy_offset = copies_length;
        file->is_copied = true;
        copies_length += length;
    }
    pthread_mutex_unlock(&append_mutex);
    free(piece);
    return is_saved;
}

bool
haul_copy_unpinned(haul_remote_file *file, haul_http *http, bool is_started)
{
    if (!copy_file(file, http, /* is_pinned = */ false, is_started))
        return false;
    if (haul_http_header(http, "Content-Length") == NULL &&
        haul_http_header(http, "Transfer-Encoding") == NULL)
        haul_warning("%s: the server does not mark the file's end, so a download that was cut "
                     "short would look whole\nhint: Guard the load with --min-rows.",
                     file->name);
    return true;
}

bool
haul_copy_pinned(haul_remote_file *file, haul_http *http)
{
    return copy_file(file, http, /* is_pinned = */ true, /* is_started = */ false);
}

ssize_t
haul_copy_read_at(const haul_remote_file *file, char *data, size_t size, uint64_t offset)
{
    return pread(copies, data, size, (off_t) (file->copy_offset + offset));
}
