/*
 * fuzz_jsonl.c: JSON Lines, in and out, and its description of a sample.  The first byte chooses
 * the options.
 */
#include "fuzz.h"

#include <stdlib.h>

typedef struct memory_stream
{
    haul_stream stream;
    const uint8_t *data;
    size_t size;
} memory_stream;

static bool
read_memory(haul_stream *stream, char *data, size_t size, size_t *got, haul_error *error)
{
    memory_stream *self = (memory_stream *) stream;

    *got = haul_min(size, self->size);
    memcpy(data, self->data, *got);
    self->data += *got;
    self->size -= *got;
    return true;
}

static bool
check_column(haul_schema *schema, const char *name, const char *type, haul_error *error)
{
    char *padded = fuzz_padded(name, strlen(name), 0);

    FUZZ_CHECK(haul_kernel_find("scalar")->host.valid_utf8(padded, strlen(name)) == strlen(name));
    FUZZ_CHECK(type[0] != '\0');
    free(padded);
    return true;
}

/* A haul_guide.column_of_key for which no key has a column. */
static int
skip_key(haul_guide *guide, const char *key, size_t length, bool taken, haul_error *error)
{
    return HAUL_KEY_SKIP;
}

/* Opens the reader as the command does for --columns, so that it follows paths. */
static void *
open_guided(const haul_setup *setup, haul_error *error)
{
    static haul_guide guide = {skip_key, .follows_paths = true};
    const haul_reader *reader = haul_format_entry()->reader;
    void *state = reader->open(setup, error);

    if (state != NULL)
        (void) reader->follow(state, &guide);
    return state;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const haul_reader *reader = haul_format_entry()->reader;
    uint8_t choice = fuzz_take(&data, &size);
    haul_column columns[] = {
        {"j", "json", HAUL_TYPE_JSON},
        {"t", "text", HAUL_TYPE_TEXT, .has_default = true},
        {"a", "text[]", HAUL_TYPE_ARRAY, HAUL_TYPE_TEXT},
        {"a key of more than one vector", "json[]", HAUL_TYPE_ARRAY, HAUL_TYPE_JSON}};
    const haul_option options[] = {{"unknown_keys", choice & 1 ? "ignore" : "error"},
                                   {"whole_line", choice & 2 ? "true" : "false"}};
    haul_setup setup = {.host = &haul_kernel_find("scalar")->host,
                        .columns = columns + (choice & 2 ? choice >> 2 & 3 : 0),
                        .column_count = choice & 2 ? 1 : haul_lengthof(columns),
                        .options = options,
                        .option_count = haul_lengthof(options)};
    memory_stream sample = {{.read = read_memory, .file = -1}, data, size};
    haul_reader guided = *reader;
    haul_error error;

    if (choice & 32)
    {
        guided.open = open_guided;
        columns[0].name = "a.b";
        columns[1].name = "a.b.c";
        columns[2].name = "a.1.";
    }
    fuzz_reader(&guided, setup, data, size);
    fuzz_writer(haul_format_entry(), fuzz_text_table(1 + choice % 4, NULL, 0), data, size);
    (void) reader->recognize((const char *) data, size);
    if (choice & 16)
        (void) reader->describe(&setup, &sample.stream, &(haul_schema){check_column}, &error);
    return 0;
}
