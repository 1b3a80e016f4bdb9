/*
 * describe.c: recognises JSON Lines, and proposes a table from a sample of them.
 *
 * A column gets the narrowest type that holds every sampled value without loss.  Lines that are
 * malformed teach nothing and are passed over; loading them is what reports them.
 */
#include "jsonl.h"

#include <stdlib.h>

#define SAMPLE_BYTES ((size_t) 4 << 20)
#define LONGEST_LINE ((size_t) 1 << 30)

/* As many as a table can have. */
#define MAX_KEYS 1600

/* Sets of these say what a value could be.  The first that fits a whole column is its type. */
enum
{
    FITS_TEXT_ALONE = 1 << 0, /* only null has this, so that a column of nulls is text */
    FITS_BOOLEAN = 1 << 1,
    FITS_BIGINT = 1 << 2,
    FITS_NUMERIC = 1 << 3,
    FITS_UUID = 1 << 4,
    FITS_DATE = 1 << 5,
    FITS_TIMESTAMP = 1 << 6,
    FITS_TIMESTAMPTZ = 1 << 7,
    FITS_TEXT = 1 << 8,
    FITS_JSONB = 1 << 9,
    FITS_ALL = (1 << 10) - 1
};

static const char *const type_names[] = {"text", "boolean",   "bigint",      "numeric", "uuid",
                                         "date", "timestamp", "timestamptz", "text",    "jsonb"};

typedef struct key
{
    char *name;
    unsigned fits;
} key;

typedef struct survey
{
    const haul_host *host;
    char *sample;
    size_t length;
    char *name; /* room for any key of the sample */
    size_t key_count;
    size_t recent;
    key keys[MAX_KEYS];
} survey;

/* Passes what matches the pattern, in which 9 is any digit and x any hexadecimal one. */
static bool
take(const char **at, const char *pattern)
{
    const char *text = *at;

    for (; *pattern != '\0'; pattern++, text++)
        if (*pattern == '9' || *pattern == 'x'
                ? !json_is_digit(*text) && (*pattern == '9' || *text < 'a' || *text > 'f')
                : *text != *pattern)
            return false;
    *at = text;
    return true;
}

static int
two_digits(const char *digits)
{
    return (digits[0] - '0') * 10 + digits[1] - '0';
}

static bool
within(const char *digits, int low, int high)
{
    return two_digits(digits) >= low && two_digits(digits) <= high;
}

/* text is known to start with 9999-99-99. */
static bool
is_date(const char *text)
{
    int year = two_digits(text) * 100 + two_digits(text + 2);
    bool leaps = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    const int days[] = {31, 28 + leaps, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

    return year > 0 && within(text + 5, 1, 12) &&
           within(text + 8, 1, days[two_digits(text + 5) - 1]);
}

/* Whether the string ends in an offset that the server takes. */
static bool
is_offset(const char *at)
{
    if (take(&at, "Z\""))
        return true;
    if ((!take(&at, "+99") && !take(&at, "-99")) || !within(at - 2, 0, 15))
        return false;
    if ((take(&at, ":99") || take(&at, "99")) && !within(at - 2, 0, 59))
        return false;
    return *at == '"';
}

/* text is what follows a string's opening quote. */
static unsigned
string_fits(const char *text)
{
    const char *at = text;

    if (take(&at, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx\""))
        return FITS_UUID;
    if (!take(&at, "9999-99-99") || !is_date(text))
        return 0;
    if (*at == '"')
        return FITS_DATE | FITS_TIMESTAMP;
    if ((!take(&at, "T99:99:99") && !take(&at, " 99:99:99")) || !within(text + 11, 0, 23) ||
        !within(text + 14, 0, 59) || !within(text + 17, 0, 59))
        return 0;

    /* A seventh digit of a second would be rounded away. */
    if (take(&at, ".9"))
        for (int digits = 1; digits < 6 && json_is_digit(*at); digits++)
            at++;
    if (*at == '"')
        return FITS_TIMESTAMP;
    return is_offset(at) ? FITS_TIMESTAMPTZ : 0;
}

static unsigned
value_fits(const char *at, const char *end)
{
    const char *digits = at + (*at == '-');
    unsigned scalar = FITS_TEXT | FITS_JSONB;

    if (*at == 'n')
        return FITS_ALL;
    if (*at == '[' || *at == '{')
        return FITS_JSONB;
    if (*at == '"')
        return string_fits(at + 1) | scalar;
    if (*at == 't' || *at == 'f')
        return FITS_BOOLEAN | scalar;
    if (json_skip_digits(digits) == end &&
        (end - digits < 19 ||
         (end - digits == 19 && memcmp(digits, "9223372036854775807", 19) <= 0)))
        return FITS_BIGINT | FITS_NUMERIC | scalar;
    return FITS_NUMERIC | scalar;
}

/* Finds or adds self->name.  The search starts after the last find, where it most often ends. */
static key *
find_key(survey *self, haul_error *error)
{
    for (size_t tries = 0; tries < self->key_count; tries++)
    {
        self->recent = (self->recent + 1) % self->key_count;
        if (strcmp(self->keys[self->recent].name, self->name) == 0)
            return &self->keys[self->recent];
    }
    if (self->key_count == MAX_KEYS)
    {
        self->host->fail(error, HAUL_ERROR_UNSUPPORTED,
                         "the lines have more than %d different keys", MAX_KEYS);
        return NULL;
    }
    self->recent = self->key_count;
    self->keys[self->recent] = (key){strdup(self->name), FITS_ALL};
    if (self->keys[self->recent].name != NULL)
        return &self->keys[self->key_count++];
    haul_out_of_memory(self->host, error);
    return NULL;
}

/* at is the start of a line, after its white space. */
static bool
is_object_line(const char *at)
{
    json_fault fault;

    return *at == '{' && (at = json_skip_value(at, &fault)) != NULL && *json_skip_space(at) == '\n';
}

/* at opens an object that is known to be well-formed. */
static bool
survey_object(survey *self, const char *at, haul_error *error)
{
    json_fault fault;

    while (*at != '}' && *(at = json_skip_space(at + 1)) != '}')
    {
        char *name_end = json_unescape(at, self->name, &fault);
        const char *value = json_skip_space(json_skip_space(json_skip_string(at, &fault)) + 1);
        key *found;

        if (name_end == NULL)
            return true;
        *name_end = '\0';
        if ((found = find_key(self, error)) == NULL)
            return false;
        at = json_skip_value(value, &fault);
        found->fits &= value_fits(value, at);
        at = json_skip_space(at);
    }
    return true;
}

/* Reads SAMPLE_BYTES, or on to the end of the first line, and ends that with a line feed. */
static bool
read_sample(survey *self, haul_stream *input, haul_error *error)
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
    self->name = malloc(self->length + HAUL_PADDING);
    return self->name != NULL || haul_out_of_memory(self->host, error);
}

static bool
survey_lines(survey *self, haul_error *error)
{
    const char *end = self->sample + self->length;

    for (const char *line = self->sample + jsonl_bom_length(self->sample, self->length);
         line < end;)
    {
        const char *first = json_skip_space(line);
        size_t length = (size_t) ((const char *) memchr(line, '\n', (size_t) (end - line)) - line);

        if (is_object_line(first) && self->host->valid_utf8(line, length) == length &&
            !survey_object(self, first, error))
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
    survey *self;
    bool whole_line = false;
    bool good;

    if (!jsonl_whole_line_option(setup, &whole_line, error))
        return false;
    if (whole_line)
        return schema->add(schema, "line", "jsonb", error);
    if ((self = calloc(1, sizeof(*self))) == NULL)
        return haul_out_of_memory(setup->host, error);
    self->host = setup->host;
    good = read_sample(self, input, error) && survey_lines(self, error);
    for (size_t i = 0; i < self->key_count; i++)
    {
        good = good && schema->add(schema, self->keys[i].name,
                                   type_names[__builtin_ctz(self->keys[i].fits)], error);
        free(self->keys[i].name);
    }
    free(self->name);
    free(self->sample);
    free(self);
    return good;
}

/* The first line is an object, or at least goes wrong no earlier than where data ends. */
bool
jsonl_recognize(const char *data, size_t length)
{
    char *copy = malloc(length + HAUL_PADDING);
    json_fault fault = {0};
    const char *at;
    bool found;

    if (copy == NULL)
        return false;
    memcpy(copy, data, length);
    memset(copy + length, '\n', HAUL_PADDING);
    at = json_skip_space(copy + jsonl_bom_length(data, length));
    found = *at == '{' && *json_skip_space(at + 1) == '"' &&
            (is_object_line(at) || (!json_skip_value(at, &fault) && fault.at == copy + length));
    free(copy);
    return found;
}
