/*
 * upload.c: collects one part at a time, and sends it once it is full.
 *
 * An object that fits in one part is sent by a single PUT when it is published.  Any other is a
 * multipart upload.  The parts that are being collected share a budget of memory, and what exceeds
 * that waits in a temporary file.
 *
 * S3 charges for the parts of an upload until that is aborted.  A signal handler cannot send a
 * request, so a thread stands by to abort the open uploads when the process is about to end.
 */
#include "cli/net/upload.h"

#include "cli/common/interrupt.h"
#include "cli/net/request.h"
#include "cli/net/url.h"
#include "cli/net/xml.h"
#include "core/pipeline/helpers.h"

#include <openssl/evp.h>
#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MEMORY_BUDGET ((size_t) 64 << 20)

/* How long the end of the process waits for the next upload to be aborted. */
#define ABORT_WAIT_MILLISECONDS 5000
#define ABORT_POLL_MILLISECONDS 5

typedef struct upload
{
    char *name;
    haul_payload part;
    EVP_MD_CTX *hash;    /* of the part so far */
    unsigned parts_sent; /* which `manifest` lists, as CompleteMultipartUpload takes them */
    haul_buffer manifest;
    haul_buffer answer;
    haul_buffer id;               /* "uploadId=...", while a multipart upload is open; or empty */
    struct upload *older, **link; /* in open_uploads */
} upload;

static _Atomic size_t memory_in_use;

static pthread_mutex_t open_mutex = PTHREAD_MUTEX_INITIALIZER;
static upload *open_uploads;

static sem_t abort_wanted;
static _Atomic uint64_t aborts_tried;
static atomic_bool aborts_ended;

/* ---- Aborting ---- */

/* Once one abort has found no server, the others are not tried: each would wait as long. */
static bool
abort_upload(const upload *self)
{
    static atomic_bool is_unreachable;
    haul_request request = {self->name, self->id.data, {.method = "DELETE", .is_cleanup = true}};
    haul_http *http;
    bool is_gone;

    if (is_unreachable)
        return haul_set_cause("the server cannot be reached");
    http = haul_http_borrow();
    is_gone = haul_request_start(&request, http) || request.status == HAUL_STATUS_NOT_FOUND;
    haul_http_give_back(http);
    is_unreachable = request.status == 0;
    return is_gone;
}

/* The thread that stands by.  It keeps the mutex, since the process is ending, and never prints. */
static void *
abort_when_asked(void *unused)
{
    while (sem_wait(&abort_wanted) != 0)
        continue;
    pthread_mutex_lock(&open_mutex);
    for (const upload *open = open_uploads; open != NULL; open = open->older, aborts_tried++)
        (void) abort_upload(open);
    aborts_ended = true;
    return NULL;
}

/* Safe in a signal handler.  The wait is limited, as the interrupted code may hold any lock. */
static void
abort_open_uploads(void)
{
    uint64_t tried = aborts_tried;

    (void) sem_post(&abort_wanted);
    for (int waited = 0; !aborts_ended && waited < ABORT_WAIT_MILLISECONDS;)
    {
        (void) poll(NULL, 0, ABORT_POLL_MILLISECONDS);
        waited = tried == aborts_tried ? waited + ABORT_POLL_MILLISECONDS : 0;
        tried = aborts_tried;
    }
}

static void
start_standing_by(void)
{
    pthread_t thread;

    if (sem_init(&abort_wanted, 0, 0) == 0 && haul_thread_start(&thread, abort_when_asked, NULL))
    {
        (void) pthread_detach(thread);
        haul_interrupt_set_cleanup(abort_open_uploads);
    }
}

static void
note_open(upload *self)
{
    pthread_mutex_lock(&open_mutex);
    if ((self->older = open_uploads) != NULL)
        self->older->link = &self->older;
    self->link = &open_uploads;
    open_uploads = self;
    pthread_mutex_unlock(&open_mutex);
}

static void
note_closed(upload *self)
{
    pthread_mutex_lock(&open_mutex);
    if ((*self->link = self->older) != NULL)
        self->older->link = self->link;
    self->link = NULL;
    pthread_mutex_unlock(&open_mutex);
}

/* ---- The current part ---- */

static uint64_t
part_length(const upload *self)
{
    return self->part.memory.length + self->part.spilled;
}

static void
check_hashing(int result)
{
    if (result != 1)
        haul_throw(HAUL_EXIT_FAILED, "could not compute a SHA-256 hash");
}

static void
add_to_part(upload *self, const char *data, size_t length)
{
    check_hashing(EVP_DigestUpdate(self->hash, data, length));
    if (self->part.spilled == 0 && memory_in_use + length <= MEMORY_BUDGET)
    {
        haul_put(&self->part.memory, data, length);
        memory_in_use += length;
        return;
    }
    if (self->part.spill < 0)
        self->part.spill = haul_scratch_file();
    haul_write_all(self->part.spill, data, length, "a temporary part of an upload");
    self->part.spilled += length;
}

static void
drop_part(upload *self)
{
    memory_in_use -= self->part.memory.length;
    haul_buffer_free(&self->part.memory);
    if (self->part.spill >= 0)
        close(self->part.spill);
    self->part = (haul_payload){.spill = -1};
}

/* Ends the hash of the current part, and begins that of the next. */
static void
seal_part(upload *self)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;

    check_hashing(EVP_DigestFinal_ex(self->hash, digest, &length));
    check_hashing(EVP_DigestInit_ex(self->hash, EVP_sha256(), NULL));
    for (size_t i = 0; i < length; i++)
        (void) snprintf(self->part.sha256 + 2 * i, 3, "%02x", digest[i]);
}

/* ---- Requests ---- */

/* Sends a request, or throws.  Returns the response's ETag, from malloc, which may be "". */
static char *
send_request(upload *self, const char *method, const char *query, const haul_payload *payload)
{
    haul_request request = {self->name, query, {.method = method, .payload = payload}};
    haul_http *http = haul_http_borrow();
    bool is_done = haul_request_fetch(&request, http, &self->answer);
    const char *header = is_done ? haul_http_header(http, "ETag") : NULL;
    char *etag = is_done ? haul_string("%s", header != NULL ? header : "") : NULL;
    bool would_publish = query == NULL || query == self->id.data;

    haul_http_give_back(http);
    if (!is_done && would_publish && request.failures > 0)
        haul_throw(HAUL_EXIT_FAILED,
                   "could not write \"%s\": %s\n"
                   "detail: If an earlier attempt was carried out, the object is there, and whole.",
                   self->name, haul_cause());
    if (!is_done)
        haul_throw_errno("could not write \"%s\"", self->name);
    return etag;
}

/* Returns, from malloc, an element that the last answer must have; or throws. */
static char *
answered(const upload *self, const char *element)
{
    char *text = haul_xml_find(&self->answer, element);

    if (text == NULL)
        haul_throw(HAUL_EXIT_FAILED, "could not write \"%s\": the server's answer has no %s",
                   self->name, element);
    return text;
}

static void
begin_multipart(upload *self)
{
    static const haul_payload nothing = {.sha256 = HAUL_EMPTY_SHA256};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char *id;

    (void) pthread_once(&once, start_standing_by);
    free(send_request(self, "POST", "uploads=", &nothing));
    id = answered(self, "UploadId");
    haul_putf(&self->id, "uploadId=");
    haul_put_percent_encoded(&self->id, id, "");
    free(id);
    note_open(self);
    haul_putf(&self->manifest,
              "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
}

static void
send_part(upload *self)
{
    char *query, *etag;

    if (self->parts_sent == HAUL_MOST_PARTS)
        haul_throw(HAUL_EXIT_FAILED, "\"%s\" is too large for S3", self->name);
    if (self->link == NULL)
        begin_multipart(self);
    query = haul_string("partNumber=%u&%s", self->parts_sent + 1, self->id.data);
    seal_part(self);
    etag = send_request(self, "PUT", query, &self->part);
    drop_part(self);
    haul_putf(&self->manifest, "<Part><PartNumber>%u</PartNumber><ETag>", ++self->parts_sent);
    for (const char *at = etag; *at != '\0'; at++)
        haul_putf(&self->manifest, strchr("<&>", *at) != NULL ? "&#%d;" : "%c", *at);
    haul_putf(&self->manifest, "</ETag></Part>");
    free(query);
    free(etag);
}

/* ---- The routine ---- */

static void
upload_write(void *state, const char *data, size_t length)
{
    upload *self = state;

    while (length > 0)
    {
        uint64_t room = haul_part_bytes(self->parts_sent + 1) - part_length(self);
        size_t taken = haul_min(length, room);

        add_to_part(self, data, taken);
        if (taken == room)
            send_part(self);
        data += taken;
        length -= taken;
    }
}

static void
upload_sync(void *state)
{
    if (part_length(state) > 0)
        send_part(state);
}

static void
upload_publish(void *state)
{
    upload *self = state;

    if (self->parts_sent == 0)
    {
        seal_part(self);
        free(send_request(self, "PUT", /* query = */ NULL, &self->part));
        return;
    }
    upload_sync(self);
    haul_putf(&self->manifest, "</CompleteMultipartUpload>");
    add_to_part(self, self->manifest.data, self->manifest.length);
    seal_part(self);
    free(send_request(self, "POST", self->id.data, &self->part));
    free(answered(self, "CompleteMultipartUploadResult"));
    note_closed(self);
}

static void
upload_discard(void *state)
{
    upload *self = state;

    if (self->link != NULL)
    {
        if (!abort_upload(self))
            haul_warning("could not abort the upload of \"%s\", whose parts stay in the bucket: %s",
                         self->name, haul_cause());
        note_closed(self);
    }
    drop_part(self);
    EVP_MD_CTX_free(self->hash);
    haul_buffer_free(&self->manifest);
    haul_buffer_free(&self->answer);
    haul_buffer_free(&self->id);
    free(self->name);
    free(self);
}

haul_atomic_file *
haul_upload_open(const char *name)
{
    static const haul_atomic_file_routine routine = {upload_write, upload_sync, upload_publish,
                                                     upload_discard};
    upload *self;

    if (*haul_s3_key(name) == '\0' || name[strlen(name) - 1] == '/')
        haul_throw(HAUL_EXIT_USAGE, "\"%s\" names a folder, and not an object", name);
    if (haul_aws_settings() == NULL)
        haul_throw_errno("could not create \"%s\"", name);
    self = haul_alloc(1, sizeof(*self));
    *self = (upload){haul_string("%s", name), {.spill = -1}, haul_need(EVP_MD_CTX_new())};
    check_hashing(EVP_DigestInit_ex(self->hash, EVP_sha256(), NULL));
    return haul_atomic_file_wrap(&routine, self);
}
