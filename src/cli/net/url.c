/*
 * url.c: takes the secrets out of URLs, and puts them back for a request.
 *
 * Any parameter of a query may be a key or a token, so the whole query counts as a secret.
 */
#include "cli/net/url.h"

#include <openssl/sha.h>
#include <search.h>
#include <stdlib.h>
#include <strings.h>

#define REASONS_SUFFIX ".reasons"
#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

/* An argument that is a URL. */
typedef struct known_url
{
    const char *name;
    const char *argument;
    const char *login; /* or NULL */
    const char *query; /* with its "?"; or "" */
    const char *digest;
    unsigned namesakes; /* how many arguments would have had this name */
    struct known_url *older;
} known_url;

/* Two trees of the same entries, and a list of them.  Nothing is ever removed. */
static void *by_name, *by_argument;
static known_url *newest;

/* How the parameters begin that sign a URL for S3, CloudFront and Google, or carry a token. */
static const char *const signing_parameters[] = {
    "x-amz-",          "x-goog-",       "awsaccesskeyid=",
    "googleaccessid=", "signature=",    "key-pair-id=",
    "token=",          "access_token=", "sig="};

/* These are part of a signature only beside "sig" or "signature": st=CA may choose a state. */
static const char *const signed_terms[] = {
    "expires=", "policy=", "se=",    "st=",  "sp=",  "sv=",  "sr=",
    "spr=",     "skoid=",  "sktid=", "skt=", "ske=", "sks=", "skv="};

static bool
has_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool
haul_is_http_name(const char *name)
{
    return has_prefix(name, "http://") || has_prefix(name, "https://");
}

bool
haul_is_s3_name(const char *name)
{
    return has_prefix(name, "s3://");
}

static int
compare_names(const void *a, const void *b)
{
    return strcmp(((const known_url *) a)->name, ((const known_url *) b)->name);
}

static int
compare_arguments(const void *a, const void *b)
{
    return strcmp(((const known_url *) a)->argument, ((const known_url *) b)->argument);
}

static known_url *
find_name(const char *name)
{
    known_url **found = tfind(&(known_url){.name = name}, &by_name, compare_names);

    return found != NULL ? *found : NULL;
}

static bool
has_parameter(const char *query, const char *start)
{
    for (; *query++ != '\0'; query += strcspn(query, "&"))
        if (has_prefix(query, start))
            return true;
    return false;
}

static const char *
digest_of(const char *query)
{
    haul_buffer kept = {0};
    unsigned char hash[SHA256_DIGEST_LENGTH];
    bool is_signed = has_parameter(query, "sig=") || has_parameter(query, "signature=");

    for (size_t length; *query++ != '\0'; query += length)
    {
        bool signs = false;

        length = strcspn(query, "&");
        for (size_t i = 0; i < haul_lengthof(signing_parameters); i++)
            signs |= has_prefix(query, signing_parameters[i]);
        for (size_t i = 0; is_signed && i < haul_lengthof(signed_terms); i++)
            signs |= has_prefix(query, signed_terms[i]);
        if (!signs && length > 0)
            haul_putf(&kept, "%.*s&", (int) length, query);
    }
    if (kept.length == 0)
        return "";
    SHA256((unsigned char *) kept.data, kept.length, hash);
    kept.length = 0;
    for (size_t i = 0; i < sizeof(uint64_t); i++)
        haul_putf(&kept, "%s%02x", i == 0 ? "?" : "", hash[i]);
    return kept.data;
}

/*
 * Where the host begins, given what follows "://".  People leave "/", "?" and "#" in a password
 * unencoded.  The text before such a character then ends in a colon and something that is no port,
 * and the login is taken to last until the next "@".
 */
static const char *
skip_login(const char *authority)
{
    size_t length = strcspn(authority, "/?#");
    const char *at_sign = memrchr(authority, '@', length);
    const char *colon = memchr(authority, ':', length);

    if (at_sign == NULL && colon != NULL && *authority != '[' &&
        colon + 1 + strspn(colon + 1, "0123456789") != authority + length)
        at_sign = strchr(colon, '@');
    return at_sign != NULL ? at_sign + 1 : authority;
}

const char *
haul_public_name(const char *argument)
{
    const char *authority, *host, *query;
    known_url *url, *namesake, **same;
    char *place;

    if (haul_is_s3_name(argument) &&
        skip_login(argument + strlen("s3://")) != argument + strlen("s3://"))
        haul_throw(HAUL_EXIT_USAGE, "an s3:// name cannot hold credentials\n"
                                    "hint: Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
    if (!haul_is_http_name(argument))
        return argument;
    if ((same = tfind(&(known_url){.argument = argument}, &by_argument, compare_arguments)) != NULL)
        return (*same)->name;
    if (strstr(argument, "://[") != NULL && find_name(argument) != NULL)
        return argument;

    authority = strstr(argument, "://") + strlen("://");
    host = skip_login(authority);
    query = host + strcspn(host, "?#");

    /* Without a path, a suffix such as that of a file of reasons would name another host. */
    place = haul_string("%.*s%s", (int) (query - host), host,
                        host + strcspn(host, "/?#") == query ? "/" : "");
    url = haul_alloc(1, sizeof(*url));
    *url = (known_url){.name = haul_string("%.*s%s", (int) (authority - argument), argument, place),
                       .argument = haul_string("%s", argument),
                       .query = haul_string("%.*s", (int) strcspn(query, "#"), query),
                       .namesakes = 1,
                       .older = newest};
    if (host > authority)
        url->login = haul_string("%.*s", (int) (host - 1 - authority), authority);
    url->digest = digest_of(url->query);
    if ((namesake = find_name(url->name)) != NULL)
    {
        free((char *) url->name);
        url->name = haul_string("%.*s[%u]@%s", (int) (authority - argument), argument,
                                ++namesake->namesakes, place);
    }
    free(place);
    haul_need(tsearch(url, &by_name, compare_names));
    haul_need(tsearch(url, &by_argument, compare_arguments));
    newest = url;
    return url->name;
}

const char *
haul_query_digest(const char *name)
{
    const known_url *url = find_name(name);
    char *outer = haul_string("%s", name);

    /* A member of an archive is told apart as its archive is. */
    for (char *slash; url == NULL && (slash = strrchr(outer, '/')) != NULL; url = find_name(outer))
        *slash = '\0';
    free(outer);
    return url != NULL ? url->digest : "";
}

/* The argument whose secrets serve a name; or NULL. */
static const known_url *
argument_for(const char *name)
{
    const known_url *url = find_name(name);
    size_t length = strlen(name);

    if (url == NULL && length > strlen(REASONS_SUFFIX) &&
        strcmp(name + length - strlen(REASONS_SUFFIX), REASONS_SUFFIX) == 0)
    {
        char *rejects = haul_string("%.*s", (int) (length - strlen(REASONS_SUFFIX)), name);

        url = find_name(rejects);
        free(rejects);
        return url;
    }
    for (const known_url *other = newest; url == NULL && other != NULL; other = other->older)
        if (strncmp(other->name, name, length) == 0 && other->name[length] == '/')
            url = other;
    return url;
}

haul_address
haul_address_of(const char *name)
{
    const known_url *url = argument_for(name);
    const char *authority = strstr(name, "://") + strlen("://");
    haul_buffer text = {0};
    char *whole = haul_string("%.*s%s%s", (int) (authority - name), name, skip_login(authority),
                              url != NULL ? url->query : "");

    /* A browser takes spaces and letters beyond ASCII as they are typed, and encodes them. */
    haul_put_percent_encoded(&text, whole, "%:/?#[]@!$&'()*+,;=");
    free(whole);
    return (haul_address){text.data,
                          url != NULL && url->login != NULL ? haul_string("%s", url->login) : NULL};
}

void
haul_put_percent_encoded(haul_buffer *buffer, const char *text, const char *kept)
{
    haul_put(buffer, "", 0);
    for (; *text != '\0'; text++)
        if (strchr(UNRESERVED, *text) != NULL || strchr(kept, *text) != NULL)
            haul_put(buffer, text, 1);
        else
            haul_putf(buffer, "%%%02X", *text & 0xFF);
}
