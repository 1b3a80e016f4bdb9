/*
 * lookup.c: examines a name by a GET of its first byte, and lists a folder with ListObjectsV2.
 *
 * HEAD is never used.  A presigned URL does not allow it, and its response could neither show that
 * the server heeds ranges nor say why it refuses.
 */
#include "cli/net/lookup.h"

#include "cli/net/copy.h"
#include "cli/net/url.h"
#include "cli/net/xml.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <strings.h>

#define NOT_A_LISTING "the server's answer is no listing of S3's"

/* ---- Listings ---- */

/* A listing in progress. */
typedef struct listing
{
    char *bucket;       /* "s3://BUCKET/" */
    const char *prefix; /* the folder's key */
    haul_strings names; /* of the entries, in which a folder's ends in a slash */
    bool has_keys;      /* perhaps only the folder's own marker */
    const char *fault;  /* or NULL */
    size_t pages;
    char *landmark; /* the token after page 1, 2, 4, 8..., which a circle of pages meets again */

    /* The current page. */
    bool is_encoded, is_truncated, is_last, is_whole;
    char *token;
    char *key, *etag; /* of the entry that is being read; or NULL */
    uint64_t size;
    bool has_size;
} listing;

static void
replace(char **kept, const char *text)
{
    free(*kept);
    *kept = text != NULL ? haul_string("%s", text) : NULL;
}

/* Undoes encoding-type=url in place, in which a space may be a plus. */
static void
decode_key(char *key)
{
    char *decoded;

    for (char *at = key; (at = strchr(at, '+')) != NULL;)
        *at = ' ';
    decoded = haul_need(curl_easy_unescape(NULL, key, 0, NULL));
    memcpy(key, decoded, strlen(decoded) + 1);
    curl_free(decoded);
}

static void
add_entry(listing *self, bool is_folder)
{
    size_t skipped = strlen(self->prefix);
    const char *entry, *slash;
    char *name;

    self->has_keys = true;
    if (self->key != NULL && self->is_encoded)
        decode_key(self->key);
    if (self->key == NULL || strncmp(self->key, self->prefix, skipped) != 0 ||
        (!is_folder && !self->has_size))
    {
        self->fault = NOT_A_LISTING;
        return;
    }
    entry = self->key + skipped;
    slash = strchr(entry, '/');

    /* An empty object whose key ends in a slash only marks a folder. */
    if (!is_folder && self->size > 0 && (*entry == '\0' || (slash != NULL && slash[1] == '\0')))
        self->fault = "a key that ends in a slash holds data, which cannot be read by that name";
    else if (slash != NULL ? slash[1] != '\0' : is_folder && *entry != '\0')
        self->fault = NOT_A_LISTING;
    if (*entry == '\0' || self->fault != NULL)
        return;
    name = haul_string("%s%s", self->bucket, self->key);
    (void) haul_remote_remember(&(haul_remote_file){
        .name = name, .is_folder = slash != NULL, .size = self->size, .etag = self->etag});
    free(name);
    haul_strings_add(&self->names, haul_string("%s", entry));
}

static void
visit_element(void *state, const char *name, const char *text)
{
    listing *self = state;

    if (strcmp(name, "Key") == 0 || strcmp(name, "Prefix") == 0)
        replace(&self->key, text);
    else if (strcmp(name, "ETag") == 0)
        replace(&self->etag, *text != '\0' ? text : NULL);
    else if (strcmp(name, "Size") == 0)
    {
        self->size = strtoull(text, NULL, 10);
        self->has_size = true;
    }
    else if (strcmp(name, "IsTruncated") == 0)
    {
        self->is_last = strcasecmp(text, "false") == 0;
        self->is_truncated = !self->is_last;
    }
    else if (strcmp(name, "NextContinuationToken") == 0)
        replace(&self->token, *text != '\0' ? text : NULL);
    else if (strcmp(name, "Contents") == 0 || strcmp(name, "CommonPrefixes") == 0)
    {
        add_entry(self, /* is_folder = */ strcmp(name, "Contents") != 0);
        replace(&self->key, NULL);
        replace(&self->etag, NULL);
        self->size = 0;
        self->has_size = false;
    }
    self->is_whole = strcmp(name, "ListBucketResult") == 0;
}

/* Whether the page that has been read names a next one, and the pages do not go round. */
static bool
leads_on(listing *self)
{
    if (self->token == NULL || (self->landmark != NULL && strcmp(self->landmark, self->token) == 0))
        return false;
    self->pages++;
    if ((self->pages & (self->pages - 1)) == 0)
        replace(&self->landmark, self->token);
    return true;
}

/* Reads the page that follows self->token, and sets that for the next page. */
static bool
read_page(listing *self, haul_http *http)
{
    haul_buffer query = {0}, answer = {0};
    char *before = self->token;
    bool is_read;

    if (before != NULL)
    {
        haul_putf(&query, "continuation-token=");
        haul_put_percent_encoded(&query, before, "");
        haul_putf(&query, "&");
    }
    haul_putf(&query, "delimiter=%%2F&encoding-type=url&list-type=2%s",
              *self->prefix != '\0' ? "&prefix=" : "");
    haul_put_percent_encoded(&query, self->prefix, "");
    self->token = NULL;
    self->is_truncated = self->is_last = self->is_whole = false;
    is_read = haul_request_fetch(&(haul_request){self->bucket, query.data, .http.method = "GET"},
                                 http, &answer);
    if (is_read)
    {
        /* Not every server encodes the keys, and one that does may say so after them. */
        char *encoding = haul_xml_find(&answer, "EncodingType");

        self->is_encoded = encoding != NULL && strcmp(encoding, "url") == 0;
        free(encoding);
        if (!haul_xml_walk(&answer, visit_element, self) || !self->is_whole)
            self->fault = NOT_A_LISTING;
        self->is_truncated |= !self->is_last && self->token != NULL;
        if (self->fault == NULL && self->is_truncated && !leads_on(self))
            self->fault = "the server's listing is incomplete, and cannot be continued";
    }
    free(before);
    haul_buffer_free(&query);
    haul_buffer_free(&answer);
    return is_read && (self->fault == NULL || haul_set_cause("%s", self->fault));
}

/* A folder's name with one slash at its end, from malloc. */
static char *
folder_name(const char *name)
{
    return haul_string("%s%s", name, name[strlen(name) - 1] == '/' ? "" : "/");
}

static int
compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *) a, *(const char *const *) b);
}

/*
 * Lists a folder whose name ends in a slash, and returns it; or NULL.  Without `names`, it stops
 * after the first page that shows the folder to exist.
 */
static haul_remote_file *
list_folder(const char *name, haul_strings *names)
{
    listing self = {.prefix = haul_s3_key(name)};
    haul_http *http = haul_http_borrow();
    haul_remote_file *folder = NULL;
    bool is_read;

    self.bucket = haul_string("%.*s", (int) (self.prefix - name), name);
    while ((is_read = read_page(&self, http)) && self.is_truncated &&
           (names != NULL || !self.has_keys))
        continue;
    haul_http_give_back(http);
    if (is_read && (self.has_keys || *self.prefix == '\0'))
    {
        folder = haul_remote_remember(&(haul_remote_file){.name = name, .is_folder = true});
        folder->is_listed |= !self.is_truncated;
    }
    else if (is_read)
        errno = ENOENT;

    /* Some servers repeat an entry on the next page, and its rows must not be loaded twice. */
    if (self.names.count > 0)
        qsort(self.names.items, self.names.count, sizeof(*self.names.items), compare_texts);
    for (size_t i = 0; i < self.names.count; i++)
        if (folder != NULL && names != NULL &&
            (i + 1 == self.names.count ||
             strcmp(self.names.items[i], self.names.items[i + 1]) != 0))
            haul_strings_add(names, self.names.items[i]);
        else
            free((char *) self.names.items[i]);
    free(self.names.items);
    free(self.bucket);
    free(self.token);
    free(self.landmark);
    free(self.key);
    free(self.etag);
    return folder;
}

bool
haul_remote_list(const char *folder, haul_strings *names)
{
    size_t first = names->count;
    char *name;
    bool is_listed;

    if (!haul_is_s3_name(folder))
    {
        errno = ENOTDIR;
        return false;
    }
    name = folder_name(folder);
    is_listed = list_folder(name, names) != NULL;
    for (size_t i = first; i < names->count; i++)
    {
        char *entry = (char *) names->items[i];
        int stem = (int) strcspn(entry, "/");
        char *namesake = haul_string("%s%.*s", name, stem, entry);

        if (haul_remote_known(namesake) == NULL)
            entry[stem] = '\0';
        free(namesake);
    }
    if (names->count > first)
        qsort(names->items + first, names->count - first, sizeof(*names->items), compare_texts);
    free(name);
    return is_listed;
}

/* ---- Single names ---- */

/*
 * Fills in the file's size and version from the response for its first byte, if later responses can
 * be checked against those.  A program that makes its answer anew each time may give other bytes
 * under the same weak tag, and tends to date them to the present moment.  A size below 2 may be
 * that of the range, and not of the file.
 */
static bool
pin_version(haul_remote_file *file, const haul_http *http)
{
    const char *etag = haul_http_header(http, "ETag");
    const char *modified = haul_http_header(http, "Last-Modified");
    const char *now = haul_http_header(http, "Date");
    haul_extent extent;

    if (!haul_extent_of(http, &extent) || extent.size < 2)
        return false;
    if (etag != NULL && strncmp(etag, "W/", 2) == 0 && file->ignores_ranges)
        return false;
    if (etag == NULL &&
        (modified == NULL ||
         (now != NULL && labs(curl_getdate(now, NULL) - curl_getdate(modified, NULL)) <= 1)))
        return false;
    file->size = extent.size;
    file->etag = etag;
    file->modified = etag == NULL ? modified : NULL;
    return true;
}

/* Whether the response is in a coding that is not known by its first bytes, as gzip is. */
static bool
is_unreadable(const haul_http *http)
{
    static const char *const codings[] = {"br", "compress", "deflate"};
    const char *coding = haul_http_header(http, "Content-Encoding");

    for (size_t i = 0; coding != NULL && i < haul_lengthof(codings); i++)
        if (strcasecmp(coding, codings[i]) == 0)
            return true;
    return false;
}

/* Asks the server about a file, and remembers it.  Returns NULL and sets *status if that fails. */
static haul_remote_file *
examine_file(const char *name, int *status)
{
    haul_request request = {.name = name, .http = {.method = "GET", .length = 1}};
    haul_http *http = haul_http_borrow();
    haul_remote_file found = {.name = name}, *file = NULL;
    bool exists = haul_request_start(&request, http);

    /* An empty file has no first byte, but some servers refuse every range in the same way. */
    *status = request.status;
    if (*status == HAUL_STATUS_BAD_RANGE)
        exists = haul_copy_unpinned(&found, http, /* is_started = */ false);
    else if (exists && *status != HAUL_STATUS_OK && *status != HAUL_STATUS_PARTIAL)
        exists = haul_set_cause("the server answered %d, and not with the file", *status);
    else if (exists && is_unreadable(http))
        exists = haul_set_cause("the server sends the file with the Content-Encoding \"%s\", which "
                                "pg_haul cannot undo",
                                haul_http_header(http, "Content-Encoding"));
    else if (exists)
    {
        const char *length = haul_http_header(http, "Content-Length");
        bool may_be_range = haul_is_part(http) || (length != NULL && strcmp(length, "1") == 0);

        found.ignores_ranges = !may_be_range;
        if (!pin_version(&found, http))
            exists = haul_copy_unpinned(&found, http, /* is_started = */ !may_be_range);
        else if (may_be_range) /* Reading the byte lets the connection serve again. */
            (void) haul_http_read(http, &(char){0}, 1);
    }
    if (exists)
        file = haul_remote_remember(&found);
    haul_http_give_back(http);
    return file;
}

/* Whether the listing of a key's folder is known in full. */
static bool
is_in_listed_folder(const char *name)
{
    const char *slash = strrchr(haul_s3_key(name), '/');
    char *parent =
        haul_string("%.*s", (int) ((slash != NULL ? slash + 1 : haul_s3_key(name)) - name), name);
    const haul_remote_file *folder = haul_remote_known(parent);

    free(parent);
    return folder != NULL && folder->is_listed;
}

/*
 * S3 hides a missing key behind 403 from those who may list only some prefixes.  If the name is no
 * folder either, that first refusal is the one to report.
 */
static haul_remote_file *
find_key_or_folder(const char *name, const char *as_folder)
{
    int status;
    haul_remote_file *file = examine_file(name, &status);
    char *refusal;

    if (file != NULL || (status != HAUL_STATUS_NOT_FOUND && status != HAUL_STATUS_FORBIDDEN))
        return file;
    refusal = errno != ENOENT ? haul_string("%s", haul_cause()) : NULL;
    if ((file = list_folder(as_folder, NULL)) == NULL && refusal != NULL)
        (void) haul_set_cause("%s", refusal);
    free(refusal);
    return file;
}

haul_remote_file *
haul_remote_find(const char *name, bool may_be_folder)
{
    haul_remote_file *file = haul_remote_known(name);
    char *as_folder;
    int status;

    if (haul_is_http_name(name))
        return file != NULL ? file : examine_file(name, &status);
    as_folder = folder_name(name);
    if (file == NULL && may_be_folder)
        file = haul_remote_known(as_folder);
    if (file == NULL)
    {
        if (*haul_s3_key(name) == '\0' || strcmp(name, as_folder) == 0)
            file = list_folder(as_folder, NULL);
        else if (is_in_listed_folder(name))
            errno = ENOENT;
        else
            file =
                may_be_folder ? find_key_or_folder(name, as_folder) : examine_file(name, &status);
    }
    free(as_folder);
    if (file == NULL || !file->is_folder || may_be_folder)
        return file;
    errno = EISDIR;
    return NULL;
}
