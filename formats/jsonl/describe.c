/*
 * describe.c: recognises JSON Lines, and proposes a table from a sample of them.
 *
 * A column gets the narrowest type that holds every sampled value without loss.  Malformed lines
 * are skipped here, and reported later by the load.
 */
#include "jsonl.h"

#include "support/calendar.h"
#include "support/infer_type.h"

#include <stdlib.h>

#define SAMPLE_BYTES ((size_t) 4 << 20)
#define LONGEST_LINE ((size_t) 1 << 30)

/* As many keys as a table can have columns. */
#define MAX_KEYS 1600

/* A key of the sample, and the type that holds its values so far. */
typedef struct key
{
    const char *name;
    haul_inferred_type type; /* of the scalars */
    bool nested;             /* a value was an array or an object, which makes the column jsonb */
} key;

/* One call of jsonl_describe(). */
typedef struct sampler
{
    const haul_host *host;
    char *sample; /* the start of the input, ending in a line feed */
    size_t length;
    char *names; /* the keys' names, unescaped, which together are no longer than the sample */
    char *name;  /* the current key's name, which lies in `names` after the known ones */
    size_t key_count;
    size_t recent; /* the index of the key that was found last */
    key keys[MAX_KEYS];
    jsonl_path *paths; /* the nested values that the host wants too */
    size_t path_count;
} sampler;

/*
 * Whether what follows a date is limited to ISO 8601: T or a space, HH:MM:SS, at most six decimals,
 * and no zone but Z or a whole offset.  haul_infer_after_date() accepts more notations, for the
 * sake of CSV.
 */
static bool
has_iso_shape(const char *rest, const char *end)
{
    const char *tail = rest + 1 + HAUL_CLOCK_LENGTH;
    int32_t seconds;

    return (*rest == 'T' || *rest == ' ') && haul_read_clock(rest + 1, &seconds) &&
           (*tail != '.' || json_skip_digits(tail + 1) - (tail + 1) <= 6) &&
           tail + strspn(tail, "0123456789.:+-Z") == end && end[-1] != ':';
}

/* The type of a string, given the text between its quotes.  A uuid must be in lower case. */
static haul_inferred_type
string_type(const char *text, const char *end)
{
    const char *rest = text + HAUL_DATE_LENGTH;
    int32_t days;

    if (haul_is_uuid((haul_cell){.data = text, .length = (uint32_t) (end - text)}) &&
        text + strspn(text, "0123456789abcdef-") == end)
        return HAUL_INFERRED_UUID;
    if (!haul_read_date(text, &days) || (rest < end && !has_iso_shape(rest, end)))
        return HAUL_INFERRED_TEXT;
    return haul_infer_after_date((haul_cell){.data = rest, .length = (uint32_t) (end - rest)});
}

/* The type of the scalar in [at, end).  No whole number is narrower than bigint. */
static haul_inferred_type
scalar_type(const char *at, const char *end)
{
    const char *digits = at + (*at == '-');

    if (*at == 'n')
        return HAUL_INFERRED_NONE;
    if (*at == '"')
        return string_type(at + 1, end - 1);
    if (*at == 't' || *at == 'f')
        return HAUL_INFERRED_BOOLEAN;
    return json_skip_digits(digits) == end && haul_digits_fit(digits, (size_t) (end - digits),
                                                              /* negative = */ false, INT64_MAX)
               ? HAUL_INFERRED_BIGINT
               : HAUL_INFERRED_NUMERIC;
}

/*
 * Finds or adds a key, or returns NULL with the error filled in.  Its name is self->name or a
 * path's.  The search starts after the last key found, since lines mostly have one order of keys.
 */
static key *
find_key(sampler *self, const char *name, haul_error *error)
{
    for (size_t tries = 0; tries < self->key_count; tries++)
    {
        self->recent = (self->recent + 1) % self->key_count;
        if (strcmp(self->keys[self->recent].name, name) == 0)
            return &self->keys[self->recent];
    }
    if (self->key_count == MAX_KEYS)
    {
        self->host->fail(error, HAUL_ERROR_UNSUPPORTED,
                         "the lines have more than %d different keys", MAX_KEYS);
        return NULL;
    }
    self->recent = self->key_count++;
    self->keys[self->recent].name = name;
    if (name == self->name)
        self->name += strlen(self->name) + 1;
    return &self->keys[self->recent];
}

/* Whether the line is one well-formed object.  `at` is past the line's leading white space. */
static bool
is_object_line(const char *at)
{
    json_failure failure;

    return *at == '{' && (at = json_skip_value(at, &failure)) != NULL &&
           *json_skip_space(at) == '\n';
}

/* Widens a key's type to hold a well-formed value, and returns what follows the value. */
static const char *
examine_value(key *found, const char *value)
{
    const char *end = json_skip_value(value, &(json_failure){0});

    if (*value == '[' || *value == '{')
        found->nested = true;
    else
        found->type = haul_inferred_join(found->type, scalar_type(value, end));
    return end;
}

/*
 * Adds the keys of a well-formed object, and their values' types, to the sampler.  At a key that
 * cannot be unescaped, the rest of the line is ignored.  Fails only if there are too many keys.
 */
static bool
examine_object(sampler *self, const char *at, haul_error *error)
{
    json_failure failure;

    while (*at != '}' && *(at = json_skip_space(at + 1)) != '}')
    {
        char *name_end = json_unescape(at, self->name, &failure);
        const char *value = json_skip_space(json_skip_space(json_skip_string(at, &failure)) + 1);
        key *found;

        if (name_end == NULL)
            return true;
        *name_end = '\0';
        if ((found = find_key(self, self->name, error)) == NULL)
            return false;
        at = json_skip_space(examine_value(found, value));
    }
    return true;
}

/* Adds the paths that a well-formed object has, as though they were its keys. */
static bool
examine_paths(sampler *self, const char *object, haul_error *error)
{
    /* The known names take at most the sample's length, and so do this object's keys. */
    haul_arena arena = {.next = self->name, .end = self->names + 2 * self->length + HAUL_PADDING};

    if (self->path_count > 0 && !jsonl_find_paths(object, self->paths, self->path_count, &arena))
        return haul_out_of_memory(self->host, error);
    for (const jsonl_path *path = self->paths; path < self->paths + self->path_count; path++)
        if (path->value != NULL)
        {
            key *found = find_key(self, path->name, error);

            if (found == NULL)
                return false;
            (void) examine_value(found, path->value);
        }
    return true;
}

/*
 * Reads SAMPLE_BYTES into self->sample, or more if the first line is longer, and ends the sample
 * with line feeds.  Also allocates self->names.  The caller frees both, even after a failure.
 */
static bool
read_sample(sampler *self, haul_stream *input, haul_error *error)
{
    size_t capacity = 0;
    size_t got = 1;

    while (got > 0)
    {
        if (self->length == capacity)
        {
            char *larger;

            if (capacity >= LONGEST_LINE || (capacity > 0 && memchr(self->sample, '\n', capacity)))
                break;
            capacity = capacity > 0 ? capacity * 2 : SAMPLE_BYTES;
            if ((larger = realloc(self->sample, capacity + 1 + HAUL_PADDING)) == NULL)
                return haul_out_of_memory(self->host, error);
            self->sample = larger;
        }
        if (!input->read(input, self->sample + self->length, capacity - self->length, &got, error))
            return false;
        self->length += got;
    }
    memset(self->sample + self->length++, '\n', 1 + HAUL_PADDING);
    self->name = self->names = malloc(2 * (self->length + HAUL_PADDING));
    return self->name != NULL || haul_out_of_memory(self->host, error);
}

/*
 * Examines each line of the sample that is an object in valid UTF-8.  Fails if that finds no key.
 */
static bool
examine_lines(sampler *self, haul_error *error)
{
    const char *end = self->sample + self->length;

    for (const char *line = self->sample + jsonl_bom_length(self->sample, self->length);
         line < end;)
    {
        const char *first = json_skip_space(line);
        size_t length = (size_t) ((const char *) memchr(line, '\n', (size_t) (end - line)) - line);

        if (is_object_line(first) && self->host->valid_utf8(line, length) == length &&
            !(examine_object(self, first, error) && examine_paths(self, first, error)))
            return false;
        line += length + 1;
    }
    return self->key_count > 0 ||
           self->host->fail(error, HAUL_ERROR_DATA,
                            "no line at the start of the input is a JSON object with a key");
}

bool
jsonl_describe(const haul_setup *setup, haul_stream *input, haul_schema *schema, haul_error *error)
{
    sampler self = {.host = setup->host};
    bool whole_line;
    bool good;

    if (!jsonl_whole_line_option(setup, &whole_line, error))
        return false;
    if (whole_line)
        return schema->add(schema, "line", "jsonb", error);
    if ((self.paths = calloc(setup->column_count + 1, sizeof(jsonl_path))) == NULL)
        return haul_out_of_memory(setup->host, error);
    for (const haul_column *wanted = setup->columns; self.path_count < setup->column_count;
         wanted++)
        self.paths[self.path_count++] = (jsonl_path){wanted->name, strlen(wanted->name)};
    good = read_sample(&self, input, error) && examine_lines(&self, error);
    for (const key *column = self.keys; good && column < self.keys + self.key_count; column++)
        good = schema->add(schema, column->name,
                           column->nested ? "jsonb" : haul_inferred_sql(column->type), error);
    free(self.paths);
    free(self.names);
    free(self.sample);
    return good;
}

/*
 * Whether the first line is an object with a key, or is the well-formed start of one that `data`
 * cuts short.
 */
bool
jsonl_recognize(const char *data, size_t length)
{
    char *copy = malloc(length + HAUL_PADDING);
    json_failure failure = {0};
    const char *at;
    bool found;

    if (copy == NULL)
        return false;
    memcpy(copy, data, length);
    memset(copy + length, '\n', HAUL_PADDING);
    at = json_skip_space(copy + jsonl_bom_length(data, length));
    found = *at == '{' && *json_skip_space(at + 1) == '"' &&
            (is_object_line(at) || (!json_skip_value(at, &failure) && failure.at == copy + length));
    free(copy);
    return found;
}
