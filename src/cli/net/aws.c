/*
 * aws.c: finds each setting in a variable, or else in the credentials file, or else in the config
 * file.  That is the order of AWS's own tools.
 */
#include "cli/net/aws.h"

#include "cli/net/ini.h"
#include "cli/net/url.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_REGION "us-east-1"
#define LONGEST_REGION 63

/* The texts of the two files, which are "" for one that is missing, and the section of each. */
typedef struct profile
{
    const char *name;
    char *credentials;
    char *config;
    char *config_section;
} profile;

static haul_aws settings;
static const char *problem; /* why there are no settings; or NULL */

const char *
haul_variable(const char *name)
{
    const char *value = getenv(name);

    return value != NULL && *value != '\0' ? value : NULL;
}

bool
haul_is_region(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char) text[length]) || text[length] == '-' || text[length] == '_')
        length++;
    return text[length] == '\0' && length > 0 && length <= LONGEST_REGION;
}

static const char *
either(const char *first, const char *second)
{
    return first != NULL ? first : second;
}

/* Reads the file that a variable names, or else the usual one.  Sets `problem` if it cannot. */
static char *
read_file(const char *variable, const char *usual)
{
    const char *name = either(haul_variable(variable), usual);
    const char *home = haul_variable("HOME");
    bool is_at_home = strncmp(name, "~/", 2) == 0 && home != NULL;
    char *path = haul_string("%s%s", is_at_home ? home : "", name + is_at_home);
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t size = 0;

    if (file == NULL || getdelim(&text, &size, '\0', file) < 0)
    {
        /* A home that belongs to another user, as under sudo, holds no settings of this one's. */
        if (file != NULL ? ferror(file) : errno != ENOENT && name != usual)
            problem = haul_string("could not read \"%s\": %m", path);
        free(text);
        text = haul_string("%s", "");
    }
    if (file != NULL)
        (void) fclose(file);
    free(path);
    return text;
}

/* A copy of a value from a file; NULL if it is absent or empty. */
static const char *
value_in(const char *text, const char *section, const char *parent, const char *key)
{
    size_t length;
    const char *value = haul_ini_find(text, section, parent, key, &length);

    return length > 0 ? haul_string("%.*s", (int) length, value) : NULL;
}

static const char *
setting_of(const profile *files, const char *key)
{
    return either(value_in(files->credentials, files->name, NULL, key),
                  either(value_in(files->config, files->config_section, NULL, key),
                         value_in(files->config, files->name, NULL, key)));
}

static const char *
find_endpoint(const profile *files)
{
    const char *services = setting_of(files, "services");
    char *section = haul_string("services %s", either(services, ""));
    const char *endpoint =
        either(either(haul_variable("AWS_ENDPOINT_URL_S3"), haul_variable("AWS_ENDPOINT_URL")),
               either(either(value_in(files->config, section, "s3", "endpoint_url"),
                             value_in(files->config, files->config_section, "s3", "endpoint_url")),
                      setting_of(files, "endpoint_url")));
    size_t length;

    free(section);
    if (endpoint == NULL)
        return NULL;
    if (!haul_is_http_name(endpoint) || strpbrk(endpoint, "@?#") != NULL)
        problem = "AWS_ENDPOINT_URL, or the profile's endpoint_url, must be like https://HOST:PORT";
    for (length = strlen(endpoint); length > 0 && endpoint[length - 1] == '/';)
        length--;
    return haul_string("%.*s", (int) length, endpoint);
}

/* The three parts of a credential all come from one place. */
static void
find_credentials(const profile *files)
{
    static const char *const indirect[] = {"role_arn", "credential_process", "sso_session",
                                           "sso_start_url"};

    settings.key_id = haul_variable("AWS_ACCESS_KEY_ID");
    settings.secret = haul_variable("AWS_SECRET_ACCESS_KEY");
    settings.token = haul_variable("AWS_SESSION_TOKEN");
    if (settings.key_id != NULL || settings.secret != NULL)
        return;
    settings.key_id = setting_of(files, "aws_access_key_id");
    settings.secret = setting_of(files, "aws_secret_access_key");
    settings.token = setting_of(files, "aws_session_token");
    for (size_t i = 0; i < haul_lengthof(indirect); i++)
        if (setting_of(files, indirect[i]) != NULL && (i == 0 || settings.key_id == NULL))
            problem = haul_string("the profile \"%s\" uses %s, which pg_haul does not follow\n"
                                  "hint: Run eval \"$(aws configure export-credentials --format "
                                  "env)\" first.",
                                  files->name, indirect[i]);
    if (problem == NULL && settings.key_id == NULL && strcmp(files->name, "default") != 0)
        problem = haul_string("there are no keys for the AWS profile \"%s\"", files->name);
}

static void
read_settings(void)
{
    profile files = {either(haul_variable("AWS_PROFILE"),
                            either(haul_variable("AWS_DEFAULT_PROFILE"), "default")),
                     read_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
                     read_file("AWS_CONFIG_FILE", "~/.aws/config")};

    files.config_section = strcmp(files.name, "default") == 0
                               ? haul_string("default")
                               : haul_string("profile %s", files.name);
    settings.endpoint = find_endpoint(&files);
    find_credentials(&files);
    settings.ca_bundle = either(haul_variable("AWS_CA_BUNDLE"), setting_of(&files, "ca_bundle"));
    settings.region =
        either(either(haul_variable("AWS_REGION"), haul_variable("AWS_DEFAULT_REGION")),
               either(setting_of(&files, "region"), DEFAULT_REGION));
    if (!haul_is_region(settings.region))
        problem = "the AWS region must be a name such as " DEFAULT_REGION;
    if ((settings.key_id == NULL) != (settings.secret == NULL))
        problem = "only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set";
    if (strpbrk(either(settings.key_id, ""), "\r\n") != NULL ||
        strpbrk(either(settings.secret, ""), "\r\n") != NULL ||
        strpbrk(either(settings.token, ""), "\r\n") != NULL)
        problem = "an AWS key or token holds a line end";
    free(files.credentials);
    free(files.config);
    free(files.config_section);
}

const haul_aws *
haul_aws_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void) pthread_once(&once, read_settings);
    if (problem == NULL)
        return &settings;
    (void) haul_set_cause("%s", problem);
    return NULL;
}
