/*
 * request.c: turns a name into a URL, and judges each response.
 *
 * Credentials go only to the address that the user gave.  A request that follows a redirect has
 * none, even on the same host.  If S3 says that a bucket is in another region, the request is made
 * anew for that region, at an address that is worked out here and not taken from the response.
 */
#include "cli/net/request.h"

#include "cli/net/url.h"
#include "cli/net/xml.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define MOST_REDIRECTS 10
#define MOST_ANSWER_BYTES ((size_t) 16 << 20)
#define PIECE_BYTES ((size_t) 16 << 10)

/* The pauses between the usual attempts double up to the longest, and add up to about a minute. */
#define USUAL_ATTEMPTS 10
#define UNREACHED_ATTEMPTS 3
#define CLEANUP_ATTEMPTS 3
#define FIRST_PAUSE_MILLISECONDS 100
#define LONGEST_PAUSE_MILLISECONDS 20000
#define LONGEST_RETRY_AFTER_SECONDS 120

#define LOWER_NAME_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-"

static const struct
{
    int status;
    bool is_passing;
    const char *meaning;
} statuses[] = {{400, false, "Bad Request"},      {401, false, "Unauthorized"},
                {403, false, "Forbidden"},        {404, false, "Not Found"},
                {408, true, "Request Timeout"},   {410, false, "Gone"},
                {429, true, "Too Many Requests"}, {500, true, "Internal Server Error"},
                {502, true, "Bad Gateway"},       {503, true, "Service Unavailable"},
                {504, true, "Gateway Timeout"}};

/* S3's errors that pass, although their status may not say so. */
static const char *const passing_codes[] = {"InternalError", "RequestTimeout", "SlowDown",
                                            "ServiceUnavailable"};

/* The buckets that have proved to be in another region than the settings'.  It only grows. */
typedef struct moved_bucket
{
    const char *bucket, *region;
    struct moved_bucket *older;
} moved_bucket;

static moved_bucket *_Atomic moved_buckets;

/* Whether any server has answered yet.  One that then cannot be reached is waited for. */
static atomic_bool was_answered;

/* ---- Addresses ---- */

const char *
haul_s3_key(const char *name)
{
    const char *end = strchrnul(name + strlen("s3://"), '/');

    return end + (*end == '/');
}

static char *
bucket_of(const char *name)
{
    name += strlen("s3://");
    return haul_string("%.*s", (int) strcspn(name, "/"), name);
}

static const char *
region_of(const haul_aws *aws, const char *bucket)
{
    for (const moved_bucket *entry = moved_buckets; entry != NULL; entry = entry->older)
        if (strcmp(entry->bucket, bucket) == 0)
            return entry->region;
    return aws->region;
}

/* The URL of an s3:// name, from malloc.  A bucket with a dot would not suit AWS's certificate. */
static char *
s3_url(const haul_request *request, const haul_aws *aws, const char *bucket, const char *region)
{
    const char *domain = strncmp(region, "cn-", 3) == 0 ? "amazonaws.com.cn" : "amazonaws.com";
    const char *key = haul_s3_key(request->name);
    bool is_in_host = aws->endpoint == NULL && bucket[strspn(bucket, LOWER_NAME_BYTES)] == '\0';
    haul_buffer url = {0};

    if (aws->endpoint != NULL)
        haul_putf(&url, "%s/", aws->endpoint);
    else
        haul_putf(&url, "https://%s%ss3.%s.%s/", is_in_host ? bucket : "", is_in_host ? "." : "",
                  region, domain);
    if (!is_in_host)
    {
        haul_put_percent_encoded(&url, bucket, "");
        haul_putf(&url, "%s", *key != '\0' ? "/" : "");
    }
    haul_put_percent_encoded(&url, key, "/");
    if (request->query != NULL)
        haul_putf(&url, "?%s", request->query);
    return url.data;
}

/* Fills in what the request's name decides.  The caller frees the url and the login. */
static bool
address(const haul_request *request, haul_http_request *sent)
{
    char *bucket;
    bool has_bucket;

    *sent = request->http;
    sent->url = sent->login = NULL;
    if (haul_is_http_name(request->name))
    {
        haul_address address = haul_address_of(request->name);

        sent->url = address.url;
        sent->login = address.login;
        return true;
    }
    if ((sent->aws = haul_aws_settings()) == NULL)
        return false;
    bucket = bucket_of(request->name);
    if ((has_bucket = *bucket != '\0'))
    {
        const char *region = region_of(sent->aws, bucket);

        sent->url = s3_url(request, sent->aws, bucket, region);
        sent->region = sent->aws->key_id != NULL ? region : NULL;
    }
    free(bucket);
    if (!has_bucket)
        (void) haul_set_cause("the name has no bucket");
    return has_bucket;
}

/* If a refusal names another region for the bucket, remembers that and returns true. */
static bool
learn_region(const haul_request *request, const haul_aws *aws, const haul_http *http,
             const haul_buffer *answer)
{
    const char *header = haul_http_header(http, "x-amz-bucket-region");
    char *region = header != NULL ? haul_string("%s", header) : haul_xml_find(answer, "Region");
    char *bucket = bucket_of(request->name);
    moved_bucket *entry;

    if (region == NULL || !haul_is_region(region) || strcmp(region, region_of(aws, bucket)) == 0)
    {
        free(region);
        free(bucket);
        return false;
    }
    entry = haul_alloc(1, sizeof(*entry));
    *entry = (moved_bucket){bucket, region, moved_buckets};
    while (!atomic_compare_exchange_weak(&moved_buckets, &entry->older, entry))
        continue;
    return true;
}

/*
 * Points the request at the target of a redirect, without its credentials; or fails.  libcurl 7.88
 * puts the request's user and password into a target that it has made from a relative one.
 */
static bool
redirect(haul_http_request *sent, const char *target)
{
    const char *authority, *at_sign;

    if (strcmp(sent->method, "GET") != 0)
        return haul_set_cause("the server redirects the request, and an upload does not follow");
    if (!haul_is_http_name(target))
        return haul_set_cause("the server redirects to something other than HTTP");
    if (strncasecmp(sent->url, "https:", 6) == 0 && strncasecmp(target, "https:", 6) != 0)
        return haul_set_cause("the server redirects from https to http, which is not secure");
    free((char *) sent->url);
    free((char *) sent->login);
    authority = strstr(target, "://") + strlen("://");
    at_sign = memrchr(authority, '@', strcspn(authority, "/?#"));
    sent->url = haul_string("%.*s%s", (int) (authority - target), target,
                            at_sign != NULL ? at_sign + 1 : authority);
    sent->login = sent->region = NULL;
    return true;
}

/* ---- Refusals ---- */

/* Reads the rest of a small body.  One that is too long is cut off, and so is malformed as XML. */
static bool
read_answer(haul_http *http, haul_buffer *answer)
{
    ssize_t count = 1;

    for (answer->length = 0; count > 0 && answer->length < MOST_ANSWER_BYTES;)
        if ((count = haul_http_read(http, haul_need(haul_buffer_reserve(answer, PIECE_BYTES)),
                                    PIECE_BYTES)) > 0)
            answer->length += (size_t) count;
    return count >= 0;
}

static bool
is_word(const char *text)
{
    while (isalpha((unsigned char) *text))
        text++;
    return *text == '\0';
}

/* Whether S3's explanation of an error repeats a credential. */
static bool
shows_credentials(const char *text, const haul_aws *aws)
{
    const char *secrets[] = {aws->key_id, aws->secret, aws->token};

    for (size_t i = 0; i < haul_lengthof(secrets); i++)
        if (secrets[i] != NULL && strstr(text, secrets[i]) != NULL)
            return true;
    return false;
}

/*
 * Words a response that is no success, and returns whether the error may pass.  `aws` is NULL
 * unless the response came from S3 directly.  Any other server might quote a secret of its URL, so
 * no more than one word of its answer is shown.
 */
static haul_http_outlook
word_refusal(int status, const haul_buffer *answer, const haul_aws *aws)
{
    char *code = haul_xml_find(answer, "Code");
    char *text = aws != NULL ? haul_xml_find(answer, "Message") : NULL;
    const char *meaning = "";
    bool is_passing = false;

    for (size_t i = 0; i < haul_lengthof(statuses); i++)
        if (statuses[i].status == status)
        {
            meaning = statuses[i].meaning;
            is_passing = statuses[i].is_passing;
        }
    if (code != NULL && is_word(code) && (aws == NULL || !shows_credentials(code, aws)))
        meaning = code;
    for (size_t i = 0; i < haul_lengthof(passing_codes); i++)
        is_passing |= strcmp(meaning, passing_codes[i]) == 0;

    (void) haul_set_cause("the server answered %d%s%s", status, *meaning ? " " : "", meaning);
    if (text != NULL && !shows_credentials(text, aws))
        (void) haul_set_cause("%s (%.300s)", haul_cause(), text);
    if (aws != NULL && aws->key_id == NULL && status == HAUL_STATUS_FORBIDDEN)
        (void) haul_set_cause("%s\nhint: No credentials were found. Set AWS_ACCESS_KEY_ID and "
                              "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.",
                              haul_cause());
    if (aws != NULL && strcmp(meaning, "NoSuchKey") == 0)
        errno = ENOENT;
    free(code);
    free(text);
    return is_passing ? HAUL_HTTP_PASSING : HAUL_HTTP_HOPELESS;
}

/* ---- Attempts ---- */

static int
most_attempts(const haul_request *request, haul_http_outlook outlook)
{
    const char *setting = haul_variable("PG_HAUL_HTTP_ATTEMPTS");
    long wanted = setting != NULL ? strtol(setting, NULL, 10) : 0;

    if (request->http.is_cleanup)
        return CLEANUP_ATTEMPTS;
    if (wanted > 0)
        return (int) haul_min((size_t) wanted, INT32_MAX);
    return outlook == HAUL_HTTP_UNREACHED && !was_answered ? UNREACHED_ATTEMPTS : USUAL_ATTEMPTS;
}

/* How long to pause.  The process's number spreads out clients that have failed together. */
static size_t
pause_milliseconds(const haul_request *request, const haul_http *http)
{
    const char *header = request->http.is_cleanup ? NULL : haul_http_header(http, "Retry-After");
    size_t asked = header != NULL ? strtoul(header, NULL, 10) : 0;
    size_t pause = FIRST_PAUSE_MILLISECONDS;

    for (int i = 1; i < request->failures && pause < LONGEST_PAUSE_MILLISECONDS; i++)
        pause = haul_min(2 * pause, LONGEST_PAUSE_MILLISECONDS);
    pause += pause * (size_t) (getpid() % 16) / 64;
    return haul_max(pause, haul_min(asked, LONGEST_RETRY_AFTER_SECONDS) * 1000);
}

/* Counts a failure, whose cause is set, and pauses if another attempt is to follow. */
static bool
may_repeat(haul_request *request, const haul_http *http, haul_http_outlook outlook)
{
    if (outlook == HAUL_HTTP_HOPELESS)
        return false;
    if (++request->failures >= most_attempts(request, outlook))
        return request->failures > 1 &&
               haul_set_cause("%s, at the last of %d attempts", haul_cause(), request->failures);
    if (!request->http.is_cleanup)
        haul_notice("%s: %s; trying again", request->name, haul_cause());
    for (size_t left = pause_milliseconds(request, http), step; left > 0; left -= step)
    {
        step = haul_min(left, HAUL_FAILURE_POLL_MILLISECONDS);
        (void) usleep((useconds_t) step * 1000);
        if (!request->http.is_cleanup && haul_wait_is_pointless())
            return false;
    }
    return true;
}

/* Makes one attempt, through any redirects.  After a failure, sets *outlook and the cause. */
static bool
attempt(haul_request *request, haul_http *http, haul_http_outlook *outlook)
{
    haul_http_request sent;
    haul_buffer answer = {0};
    bool goes_on = address(request, &sent);
    bool had_login = sent.login != NULL;
    bool is_redirected = false;

    *outlook = HAUL_HTTP_HOPELESS;
    request->status = 0;
    for (int hops = 0; goes_on; hops++)
    {
        if (!haul_http_start(http, &sent))
        {
            *outlook = haul_http_outlook_of(http);
            request->status = 0;
            break;
        }
        was_answered = true;
        if ((request->status = haul_http_status(http)) / 100 == 2)
            break;
        if (!read_answer(http, &answer))
        {
            *outlook = haul_http_outlook_of(http);
            goes_on = false;
        }
        else if (hops == MOST_REDIRECTS)
            goes_on = haul_set_cause("the server redirects more than %d times", MOST_REDIRECTS);
        else if (sent.aws != NULL && !is_redirected &&
                 learn_region(request, sent.aws, http, &answer))
        {
            free((char *) sent.url);
            goes_on = address(request, &sent);
        }
        else if (request->status / 100 == 3 && haul_http_redirect(http) != NULL)
            goes_on = is_redirected = redirect(&sent, haul_http_redirect(http));
        else
        {
            *outlook = word_refusal(request->status, &answer, is_redirected ? NULL : sent.aws);
            if (is_redirected && (had_login || sent.aws != NULL))
                (void) haul_set_cause("%s after a redirect, which credentials do not follow",
                                      haul_cause());
            goes_on = false;
        }
    }
    free((char *) sent.url);
    free((char *) sent.login);
    haul_buffer_free(&answer);
    return request->status / 100 == 2;
}

bool
haul_request_start(haul_request *request, haul_http *http)
{
    haul_http_outlook outlook;

    while (!attempt(request, http, &outlook))
        if (!may_repeat(request, http, outlook))
            return false;
    return true;
}

bool
haul_request_may_repeat(haul_request *request, const haul_http *http)
{
    return may_repeat(request, http, haul_http_outlook_of(http));
}

/* S3 sends its status before it completes an upload, so the body may yet tell of an error. */
bool
haul_request_fetch(haul_request *request, haul_http *http, haul_buffer *answer)
{
    haul_http_outlook outlook;

    do
    {
        char *error;

        if (!haul_request_start(request, http))
            return false;
        if (!read_answer(http, answer))
            outlook = haul_http_outlook_of(http);
        else if (strcmp(request->http.method, "POST") == 0 &&
                 (error = haul_xml_find(answer, "Error")) != NULL)
        {
            free(error);
            outlook = word_refusal(request->status, answer, haul_aws_settings());
        }
        else
            return true;
    } while (may_repeat(request, http, outlook));
    return false;
}
