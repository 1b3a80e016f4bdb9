/*
 * fuzz_rewriters.c: the cutting of JSON arrays, and the splitting of fields.  The first byte
 * chooses which, and the options.  The result must not depend on how the input arrives.
 */
#include "fuzz.h"

#include "cli/input/json_rows.h"
#include "cli/input/split_fields.h"

typedef struct memory_source
{
    haul_source source;
    const uint8_t *data;
    size_t size, step;
} memory_source;

typedef struct outcome
{
    haul_buffer text;
    bool failed;
    uint64_t last_line;
} outcome;

static haul_read_result
read_memory(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    memory_source *self = (memory_source *) source;

    *got = haul_min(haul_min(size, self->step), self->size);
    memcpy(data, self->data, *got);
    self->data += *got;
    self->size -= *got;
    return *got > 0 ? HAUL_READ_DATA : HAUL_READ_END;
}

static outcome
rewrite(uint8_t choice, const haul_file_profile *profile, memory_source input)
{
    haul_row_lines *lines = haul_row_lines_create();
    haul_source *source =
        (choice & 7) < 5    ? haul_split_fields(&input.source, profile)
        : (choice & 7) == 5 ? haul_json_lines_of_cr(&input.source)
                            : haul_json_array_rows(&input.source, choice & 1 ? "a.b" : NULL, lines);
    outcome result = {0};
    haul_read_result last;
    haul_error error;
    char block[100];
    size_t got;

    haul_put(&result.text, "", 0);
    while ((last = source->read(source, block, sizeof(block), true, &got, &error)) ==
           HAUL_READ_DATA)
        haul_put(&result.text, block, got);
    result.failed = last == HAUL_READ_FAILED;
    result.last_line = haul_row_lines_find(lines, UINT64_MAX).line;
    source->close(source);
    haul_row_lines_release(lines);
    return result;
}

static size_t
count_line_feeds(const char *data, size_t length)
{
    size_t count = 0;

    for (size_t i = 0; i + 1 < length; i++)
        count += data[i] == '\n';
    return count;
}

/* Splitting keeps the lines, and joining gives the text back unless something was left out. */
static void
check_splitting(const haul_file_options *options, const haul_buffer *split, const char *data,
                size_t size)
{
    haul_buffer joined = {0};

    if (size > 0 && data[size - 1] == '\n')
        FUZZ_CHECK(count_line_feeds(split->data, split->length) == count_line_feeds(data, size));
    if (size == 0 || options->comment != NULL || options->splits_at_spaces ||
        !haul_splits_fields(options) || memchr(data, '\xFE', size) != NULL)
        return;
    FUZZ_CHECK(haul_join_fields(options, split->data, split->length, &joined));
    FUZZ_CHECK(joined.length == size && memcmp(joined.data, data, size) == 0);
    haul_buffer_free(&joined);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static haul_file_options options = {.widths = {1, 3, 1}};
    uint8_t choice = fuzz_take(&data, &size);
    const haul_file_profile profile = {
        .options = &options, .host = &haul_kernel_find("auto")->host, .longest_row = SIZE_MAX};
    char path[HAUL_JSON_PATH_BYTES];
    outcome whole, pieces;

    options.separator = (choice & 7) == 0 ? "||" : (choice & 7) == 1 ? " ~ " : NULL;
    options.splits_at_spaces = (choice & 7) == 2;
    options.width_count = (choice & 7) == 3 ? 3 : 0;
    options.comment = choice & 8 ? "//" : NULL;
    options.escape = choice & 16 ? '\\' : '\0';
    options.skip.lines = choice >> 5 & 1;
    options.strict = size % 2 == 1;
    whole = rewrite(choice, &profile, (memory_source){{read_memory}, data, size, SIZE_MAX});
    pieces =
        rewrite(choice, &profile, (memory_source){{read_memory}, data, size, 1 + (choice >> 6)});

    FUZZ_CHECK(whole.failed == pieces.failed && whole.last_line == pieces.last_line);
    FUZZ_CHECK(whole.failed || (whole.text.length == pieces.text.length &&
                                memcmp(whole.text.data, pieces.text.data, whole.text.length) == 0));
    if ((choice & 7) < 5)
        check_splitting(&options, &whole.text, (const char *) data, size);
    if (haul_json_find_array((const char *) data, size, path))
        FUZZ_CHECK(strlen(path) < size);
    haul_buffer_free(&whole.text);
    haul_buffer_free(&pieces.text);
    return 0;
}
