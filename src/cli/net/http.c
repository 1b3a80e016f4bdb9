/*
 * http.c: drives libcurl from the reader's thread, one step whenever more of a response is wanted.
 *
 * Between two reads the kernel fills the socket's buffer, which is all the reading ahead there is.
 * Only HTTP/1.1 is spoken, so that TCP alone holds the server back and memory stays bounded.
 */
#include "cli/net/http.h"

#include "cli/common/progress.h"
#include "cli/net/http_options.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

/* How long a server may be silent, unless PG_HAUL_HTTP_TIMEOUT says otherwise. */
#define SILENT_SECONDS 60
#define CLEANUP_SILENT_SECONDS 2

#define TRANSFER_BUFFER_BYTES (256L << 10)
#define MOST_HEADER_BYTES ((size_t) 1 << 20)

struct haul_http
{
    CURLM *multi; /* keeps the connections */
    CURL *easy;   /* of the current request; or NULL */
    struct haul_http *next_idle;

    struct curl_slist *request_headers;
    const haul_payload *payload;
    uint64_t sent; /* of the payload */
    bool is_cleanup;
    const char *ca_variable; /* the variable to suggest for an unknown authority */

    bool has_header, has_ended;
    CURLcode result;
    char detail[CURL_ERROR_SIZE];
    haul_http_outlook outlook;
    uint64_t events;    /* grows whenever bytes move */
    haul_buffer header; /* its lines, each with a NUL in place of its line end */

    /* The body goes to the reader's room, and what does not fit there waits in `surplus`. */
    char *room;
    size_t room_size;
    haul_buffer surplus;
    size_t surplus_taken;
};

static pthread_mutex_t idle_mutex = PTHREAD_MUTEX_INITIALIZER;
static haul_http *idle;

/* ---- libcurl's callbacks.  Returning another count than was given fails the transfer. ---- */

static size_t
take_header_line(char *line, size_t one, size_t size, void *state)
{
    haul_http *http = state;
    size_t length = size;

    http->events++;
    while (length > 0 && strchr("\r\n \t", line[length - 1]) != NULL)
        length--;
    if (http->has_header)
        return size;
    if (length == 0)
    {
        /* An interim response, such as "100 Continue", is followed by another. */
        http->has_header = haul_http_status(http) >= 200;
        http->header.length = http->has_header ? http->header.length : 0;
        return size;
    }
    return http->header.length < MOST_HEADER_BYTES &&
                   haul_buffer_append(&http->header, line, length) &&
                   haul_buffer_append(&http->header, "", 1)
               ? size
               : 0;
}

static size_t
take_body(char *data, size_t one, size_t size, void *state)
{
    haul_http *http = state;
    size_t fitting = haul_min(size, http->room_size);

    http->events++;
    if (fitting > 0)
    {
        memcpy(http->room, data, fitting);
        http->room += fitting;
        http->room_size -= fitting;
    }
    return fitting == size || haul_buffer_append(&http->surplus, data + fitting, size - fitting)
               ? size
               : 0;
}

static size_t
give_payload(char *data, size_t one, size_t size, void *state)
{
    haul_http *http = state;
    const haul_payload *payload = http->payload;
    ssize_t count = 0;

    http->events++;
    if (http->sent < payload->memory.length)
    {
        count = (ssize_t) haul_min(size, payload->memory.length - http->sent);
        memcpy(data, payload->memory.data + http->sent, (size_t) count);
    }
    else if (http->sent < payload->memory.length + payload->spilled)
        count = pread(payload->spill, data,
                      haul_min(size, payload->memory.length + payload->spilled - http->sent),
                      (off_t) (http->sent - payload->memory.length));
    if (count < 0)
        return CURL_READFUNC_ABORT;
    http->sent += (uint64_t) count;
    return (size_t) count;
}

/* libcurl sends a payload again if a connection that it had kept proves to be closed. */
static int
rewind_payload(void *state, curl_off_t offset, int origin)
{
    ((haul_http *) state)->sent = (uint64_t) offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

/* ---- Clients ---- */

static void
start_library(void)
{
    (void) curl_global_init(CURL_GLOBAL_DEFAULT);
}

haul_http *
haul_http_borrow(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    haul_http *http;

    pthread_mutex_lock(&idle_mutex);
    if ((http = idle) != NULL)
        idle = http->next_idle;
    pthread_mutex_unlock(&idle_mutex);
    if (http != NULL)
        return http;
    (void) pthread_once(&once, start_library);
    http = haul_alloc(1, sizeof(*http));
    http->multi = haul_need(curl_multi_init());
    return http;
}

/*
 * Ends any transfer.  libcurl closes its connection unless the whole response has arrived.  The
 * easy handle is not used again, so that no credential can pass from one request to the next.
 */
static void
abandon(haul_http *http)
{
    if (http->easy != NULL)
        (void) curl_multi_remove_handle(http->multi, http->easy);
    curl_easy_cleanup(http->easy);
    curl_slist_free_all(http->request_headers);
    http->header.length = http->surplus.length = 0;
    *http = (haul_http){http->multi, .header = http->header, .surplus = http->surplus};
}

void
haul_http_give_back(haul_http *http)
{
    int cause = errno;

    abandon(http);
    pthread_mutex_lock(&idle_mutex);
    http->next_idle = idle;
    idle = http;
    pthread_mutex_unlock(&idle_mutex);
    errno = cause;
}

/* ---- Waiting ---- */

/* A throw that is caught at once is over too soon to be seen twice in a row. */
bool
haul_wait_is_pointless(void)
{
    static _Thread_local bool saw_unwinding;
    bool saw_before = saw_unwinding;

    saw_unwinding = haul_current_failure() == NULL && haul_failure_is_unwinding();
    if (!haul_failure_is_pending() && !(saw_unwinding && saw_before))
        return false;
    (void) haul_set_cause("the transfer was given up after another failure");
    return true;
}

static double
silent_seconds(const haul_http *http)
{
    const char *setting = haul_variable("PG_HAUL_HTTP_TIMEOUT");
    double seconds = setting != NULL ? strtod(setting, NULL) : 0;

    return http->is_cleanup ? CLEANUP_SILENT_SECONDS : seconds > 0 ? seconds : SILENT_SECONDS;
}

/*
 * Words the failure that libcurl has reported, and returns false.  libcurl quotes a proxy's
 * variable that it cannot use, with any password, so a text with an "@" is not shown.
 */
static bool
fail_transfer(haul_http *http)
{
    const char *detail = *http->detail != '\0' ? http->detail : curl_easy_strerror(http->result);

    if (strchr(detail, '@') != NULL)
        detail = strstr(detail, "proxy") != NULL ? "the proxy's address is malformed"
                                                 : curl_easy_strerror(http->result);
    http->outlook = HAUL_HTTP_HOPELESS;
    switch (http->result)
    {
        case CURLE_PEER_FAILED_VERIFICATION:
            return haul_set_cause("%s\nhint: If you trust the server's own authority, set %s to "
                                  "the file of its certificate.",
                                  detail, http->ca_variable);
        case CURLE_URL_MALFORMAT:
            return haul_set_cause("the URL is malformed");
        case CURLE_COULDNT_RESOLVE_PROXY:
        case CURLE_COULDNT_RESOLVE_HOST:
        case CURLE_COULDNT_CONNECT:
        case CURLE_SSL_CONNECT_ERROR:
            http->outlook = HAUL_HTTP_UNREACHED;
            break;
        case CURLE_PARTIAL_FILE:
        case CURLE_GOT_NOTHING:
        case CURLE_SEND_ERROR:
        case CURLE_RECV_ERROR:
        case CURLE_OPERATION_TIMEDOUT:
            http->outlook = HAUL_HTTP_PASSING;
            return haul_set_cause("the connection was cut (%s)", detail);
        default:
            break;
    }
    return haul_set_cause("%s", detail);
}

/* Works until some bytes have moved or the transfer has ended.  False if it gives up waiting. */
static bool
advance(haul_http *http)
{
    const double poll_seconds = HAUL_FAILURE_POLL_MILLISECONDS / 1000.0;
    uint64_t events = http->events;
    double waited = 0, checked = 0;

    for (http->outlook = HAUL_HTTP_HOPELESS;;)
    {
        int count;
        CURLMcode code = curl_multi_perform(http->multi, &count);
        const CURLMsg *message = curl_multi_info_read(http->multi, &count);
        double before, passed;

        if (message != NULL && message->msg == CURLMSG_DONE)
        {
            http->has_ended = true;
            http->result = message->data.result;
        }
        if (http->has_ended || http->events != events)
            return true;
        if (waited >= silent_seconds(http))
        {
            http->outlook = HAUL_HTTP_PASSING;
            return haul_set_cause("the server was silent for %g s", silent_seconds(http));
        }
        before = haul_now();
        if (code == CURLM_OK)
            code = curl_multi_poll(http->multi, NULL, 0, HAUL_FAILURE_POLL_MILLISECONDS, NULL);
        if (code != CURLM_OK)
            return haul_set_cause("%s", curl_multi_strerror(code));

        /* The time for which this process was stopped is no fault of the server's. */
        passed = haul_now() - before;
        waited += passed < 2 * poll_seconds ? passed : 2 * poll_seconds;
        if (waited - checked >= poll_seconds && !http->is_cleanup)
        {
            if (haul_wait_is_pointless())
                return false;
            checked = waited;
        }
    }
}

/* ---- Requests ---- */

static void
set_payload(haul_http *http, const haul_payload *payload)
{
    http->payload = payload;
    curl_easy_setopt(http->easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(http->easy, CURLOPT_INFILESIZE_LARGE,
                     (curl_off_t) (payload->memory.length + payload->spilled));
    curl_easy_setopt(http->easy, CURLOPT_UPLOAD_BUFFERSIZE, TRANSFER_BUFFER_BYTES);
    curl_easy_setopt(http->easy, CURLOPT_READFUNCTION, give_payload);
    curl_easy_setopt(http->easy, CURLOPT_READDATA, http);
    curl_easy_setopt(http->easy, CURLOPT_SEEKFUNCTION, rewind_payload);
    curl_easy_setopt(http->easy, CURLOPT_SEEKDATA, http);
}

static void
set_transport(haul_http *http)
{
    curl_easy_setopt(http->easy, CURLOPT_HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(http->easy, CURLOPT_USERAGENT, "pg_haul/" HAUL_VERSION);
    curl_easy_setopt(http->easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(http->easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(http->easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(http->easy, CURLOPT_BUFFERSIZE, TRANSFER_BUFFER_BYTES);
    curl_easy_setopt(http->easy, CURLOPT_ERRORBUFFER, http->detail);
    curl_easy_setopt(http->easy, CURLOPT_HEADERFUNCTION, take_header_line);
    curl_easy_setopt(http->easy, CURLOPT_HEADERDATA, http);
    curl_easy_setopt(http->easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(http->easy, CURLOPT_WRITEDATA, http);
}

bool
haul_http_start(haul_http *http, const haul_http_request *request)
{
    abandon(http);
    http->easy = haul_need(curl_easy_init());
    http->is_cleanup = request->is_cleanup;
    http->ca_variable = request->aws != NULL ? "AWS_CA_BUNDLE" : "SSL_CERT_FILE";
    set_transport(http);
    if (!haul_http_configure(http->easy, &http->request_headers, request))
        return false;
    if (request->payload != NULL)
        set_payload(http, request->payload);
    if (curl_multi_add_handle(http->multi, http->easy) != CURLM_OK)
        return haul_set_cause("libcurl could not start a transfer");

    while (!http->has_header && !http->has_ended)
        if (!advance(http))
            return false;
    if (!http->has_header && http->result == CURLE_OK)
        http->result = CURLE_PARTIAL_FILE;
    return http->has_header || fail_transfer(http);
}

/* ---- Responses ---- */

int
haul_http_status(const haul_http *http)
{
    long status = 0;

    (void) curl_easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int) status;
}

const char *
haul_http_header(const haul_http *http, const char *name)
{
    size_t length = strlen(name);

    for (size_t at = 0; at < http->header.length; at += strlen(http->header.data + at) + 1)
    {
        const char *line = http->header.data + at;

        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

ssize_t
haul_http_read(haul_http *http, char *data, size_t size)
{
    size_t count = haul_min(size, http->surplus.length - http->surplus_taken);
    bool is_waiting = true;

    if (count > 0)
    {
        memcpy(data, http->surplus.data + http->surplus_taken, count);
        http->surplus_taken += count;
        return (ssize_t) count;
    }
    http->surplus.length = http->surplus_taken = 0;
    http->room = data;
    http->room_size = size;
    while (is_waiting && http->room_size == size && !http->has_ended)
        is_waiting = advance(http);
    count = size - http->room_size;
    http->room_size = 0;
    if (count == 0 && (!is_waiting || (http->result != CURLE_OK && !fail_transfer(http))))
        return -1;
    return (ssize_t) count;
}

const char *
haul_http_redirect(const haul_http *http)
{
    char *url = NULL;

    (void) curl_easy_getinfo(http->easy, CURLINFO_REDIRECT_URL, &url);
    return url;
}

haul_http_outlook
haul_http_outlook_of(const haul_http *http)
{
    return http->outlook;
}
