/*
 * detector.c: a detector's life, and its passes over the file.
 */
#include "cli/detect/detector.h"

#include "cli/input/input_error.h"

#include <stdlib.h>

/* How much of a file detection looks at. */
#define START_BYTES ((size_t) 256 << 10)

/* The start grows up to LONGEST_START while it holds fewer than FEWEST_LINES lines. */
#define LONGEST_START ((size_t) 4 << 20)
#define FEWEST_LINES 8

/* After this many polls without data, a pipe is judged by the lines that it has given. */
#define MOST_STALLS 10

haul_detector *
haul_detector_open(const char *path, const haul_file_options *options)
{
    haul_detector *detector = haul_alloc(1, sizeof(*detector));

    haul_resource_remember(detector, haul_detector_close);
    detector->file = haul_alloc(1, sizeof(haul_input_file));
    detector->profile = &detector->file->profile;
    haul_input_file_open(detector->file, path, options);
    return detector;
}

void
haul_detector_close(void *self)
{
    haul_detector *detector = self;

    if (detector == NULL)
        return;
    haul_resource_forget(detector);
    haul_detector_end_pass(detector);
    haul_input_file_close(detector->file);
    haul_buffer_free(&detector->start);
    haul_sample_free(&detector->sample);
    free(detector);
}

void
haul_detector_read_start(haul_detector *detector)
{
    haul_buffer *start = &detector->start;
    haul_read_result result = HAUL_READ_DATA;
    size_t lines = 0;
    int stalls = detector->start_stalled ? MOST_STALLS - 1 : 0;
    haul_error error;

    haul_input_file_begin_pass(detector->file, /* last_pass = */ false);
    start->length = 0;
    while (result != HAUL_READ_END && (stalls < MOST_STALLS || lines < 2) &&
           start->length < (lines < FEWEST_LINES ? LONGEST_START : START_BYTES))
    {
        char *room = haul_need(haul_buffer_reserve(start, START_BYTES));
        size_t got = 0;

        result = detector->file->top->read(detector->file->top, room, START_BYTES, lines < 2, &got,
                                           &error);
        if (result == HAUL_READ_FAILED)
            haul_input_throw_error(detector->profile->name, 0, &error);
        stalls += result == HAUL_READ_STALLED;
        for (size_t i = 0; result == HAUL_READ_DATA && i < got; i++, start->length++)
            lines += room[i] == '\n' || room[i] == '\r';
    }
    detector->start_is_whole = result == HAUL_READ_END;
    detector->start_stalled = result == HAUL_READ_STALLED;
}

void
haul_take_sample(const haul_detector *detector, haul_sample *sample, const haul_dialect *dialect)
{
    haul_sample_take(sample, &detector->start, detector->start_is_whole, dialect,
                     detector->profile->options);
}

/* Throws for a failure to read at a line, or else where a JSON array has been read to. */
static _Noreturn void
throw_unreadable(const haul_detector *detector, uint64_t line, const haul_error *error)
{
    if (detector->file->row_lines != NULL && error->kind == HAUL_ERROR_DATA)
        line = haul_row_lines_find(detector->file->row_lines, UINT64_MAX).line;
    haul_input_throw_error(detector->profile->name, line, error);
}

/* For a table that is inferred from the file, the wanted names are the keys that it described. */
static haul_key_map *
map_described_keys(haul_file_profile *profile)
{
    size_t count = profile->field_count;
    haul_wanted_name *wanted = haul_arena_array(&profile->arena, count, sizeof(*wanted));

    for (size_t field = 0; field < count; field++)
        wanted[field].field = (int) field;
    return haul_key_map_create(profile, profile->header_names, wanted, count);
}

void
haul_detector_begin_pass(haul_detector *detector, const haul_file_profile *profile, bool last_pass)
{
    const haul_format *format = profile->format;
    size_t count = profile->field_count;

    haul_detector_end_pass(detector);
    if (detector->keys == NULL && (format->flags & HAUL_FORMAT_BY_NAME) != 0 &&
        format->reader->follow != NULL)
        detector->keys = map_described_keys(detector->profile);
    detector->reader = haul_file_reader_open(detector->file, profile, detector->keys, last_pass);
    if (!last_pass)
        detector->batch = haul_need(haul_batch_create(count, haul_batch_capacity(count)));
}

bool
haul_detector_next_chunk(haul_detector *detector, size_t bytes, bool needed, uint64_t line)
{
    haul_row_reader *reader = &detector->reader->base;
    haul_piece *piece = &detector->piece;

    if (piece->ending != HAUL_ENDING_NONE ||
        !haul_row_reader_next_chunk(reader, piece, bytes, needed || !detector->start_stalled))
        return false;
    if (piece->ending > HAUL_ENDING_INPUT && needed)
        throw_unreadable(detector, line, &reader->chunker.error);
    return piece->ending <= HAUL_ENDING_INPUT;
}

void
haul_detector_end_pass(haul_detector *detector)
{
    haul_row_reader_close(detector->reader);
    if (detector->batch != NULL)
        haul_batch_free(detector->batch);
    haul_buffer_free(&detector->piece.buffer);
    detector->reader = NULL;
    detector->batch = NULL;
    detector->piece = (haul_piece){0};
}

/* Collects the names, and perhaps the types, that a format gives. */
typedef struct name_collector
{
    haul_schema schema;
    haul_arena *arena;
    bool has_types;
    haul_strings names, types;
} name_collector;

/* The haul_schema.add of a name_collector.  Names with types are all to become columns. */
static bool
collect_name(haul_schema *schema, const char *name, const char *type, haul_error *error)
{
    name_collector *collector = (name_collector *) schema;

    if (collector->types.count == HAUL_MAX_FIELDS)
        return haul_fail(error, HAUL_ERROR_DATA, "the file has over %d fields", HAUL_MAX_FIELDS);
    haul_arena_push(collector->arena, &collector->names, "%s", name);
    if (collector->has_types)
        haul_arena_push(collector->arena, &collector->types, "%s", type);
    return true;
}

/* Gives the setup of describe() a column for each name in --columns that could be a path. */
static void
ask_for_paths(haul_file_profile *profile, haul_setup *setup)
{
    setup->columns = haul_arena_array(&profile->arena, profile->mapping_count, sizeof(haul_column));
    for (size_t i = 0; i < profile->mapping_count; i++)
        if (strchr(profile->mappings[i].field, '.') != NULL)
            setup->columns[setup->column_count++].name = profile->mappings[i].field;
}

void
haul_detector_read_names(haul_detector *detector, const char ***types)
{
    haul_file_profile *profile = detector->profile;
    const haul_reader *format = profile->format->reader;
    haul_stream *stream = &detector->file->stream;
    name_collector collector = {{collect_name}, &profile->arena, types != NULL};
    haul_setup setup = profile->setup;
    haul_error error = {0};
    bool done;

    if (types != NULL)
    {
        haul_input_file_begin_pass(detector->file, /* last_pass = */ false);
        if (profile->has_named_rows)
            ask_for_paths(profile, &setup);
        done = format->describe(&setup, stream, &collector.schema, &error);
        *types = collector.types.items;
    }
    else
    {
        haul_detector_begin_pass(detector, profile, /* last_pass = */ true);
        done = format->list_names(detector->reader->base.chunker.state, stream, &collector.schema,
                                  &error);
    }
    if (!done)
        throw_unreadable(detector, 0, &error);
    if (collector.names.count == 0)
        haul_refuse_file(profile, 0, "", "the file has no columns");
    profile->header_names = collector.names.items;
    profile->field_count = collector.names.count;
}
