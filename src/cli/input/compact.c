/*
 * compact.c: copies a stretch of rows into a form that the reader takes in one batch.  Any thread.
 *
 * The reader wants rows of one width, and ends its batch at any other.  With a blank line after
 * every row, or with many short rows, each batch would be one row long.  So such rows are copied,
 * without the blank ones and with the short ones padded, and the copy is parsed in their place.
 */
#include "cli/input/file_rows.h"

/* The scanner is run on this many bytes at a time. */
#define STEP_BYTES 1024

/* A copy takes no more rows once it is this long. */
#define COPY_BYTES 65536

/* Fewer blank rows are not worth a copy, which cannot go to the server verbatim. */
#define FEWEST_BLANKS 3

/* So much of a file's end is read in place, since a blank row there may set off a footnote. */
#define ENDING_BYTES 1024

/* The state of choosing the rows to copy. */
typedef struct listing
{
    haul_file_reader *reader;
    const haul_file_profile *profile;
    const haul_chunk *chunk;
    haul_compacted *copy;
    size_t capacity;
    size_t next;  /* where the next row starts */
    size_t bytes; /* that the copy takes */
    size_t blanks;
} listing;

/* How many fields --pad-short-rows adds to a row that has so many. */
static size_t
missing_fields(const haul_file_profile *profile, size_t fields)
{
    return profile->options->pad_short_rows && fields < profile->field_count
               ? profile->field_count - fields
               : 0;
}

/*
 * Lists the row that ends at `end`, or counts it as a blank after the row before. Returns false if
 * the list is to end before the row: it is full, or the row must be read in place to get its error
 * or its meaning as the end-of-data marker.
 */
static bool
list_row(listing *list, size_t end, size_t fields)
{
    haul_compacted *copy = list->copy;
    const char *row = list->chunk->data + list->next;
    size_t length = end - list->next;

    if (copy->count > 0 && haul_is_filler(&list->profile->dialect, row[0]) &&
        haul_blank_length(list->reader, list->chunk, list->next) == length)
    {
        copy->blanks[copy->count - 1]++;
        list->blanks++;
    }
    else if (copy->count == list->capacity || list->bytes >= COPY_BYTES ||
             list->profile->host->valid_utf8(row, length) < length ||
             (!list->profile->dialect.csv && length <= 3 && memcmp(row, "\\.", 2) == 0))
        return false;
    else
    {
        copy->own_end[copy->count] = (uint32_t) end;
        copy->fields[copy->count] = (uint32_t) fields;
        copy->blanks[copy->count++] = 0;
        list->bytes += length + missing_fields(list->profile, fields);
    }
    copy->full_end[copy->count - 1] = (uint32_t) end;
    list->next = end;
    return true;
}

/* Lists the chunk's next rows, up to offset `limit`, with the number of fields in each. */
static void
list_rows(listing *list, size_t limit)
{
    const haul_chunk *chunk = list->chunk;
    const char *data = chunk->data + chunk->offset;
    size_t length = limit - chunk->offset;
    haul_syntax syntax = haul_dialect_syntax(&list->profile->dialect);
    uint32_t separators[STEP_BYTES + HAUL_PADDING], marks[STEP_BYTES + HAUL_PADDING];
    haul_scan scan = {.separators = separators, .marks = marks, .stray = SIZE_MAX};
    size_t fields = 1;

    for (size_t at = 0; at < length; at += STEP_BYTES)
    {
        scan.separator_count = scan.mark_count = 0;
        list->profile->host->scan(&syntax, data, at, haul_min(at + STEP_BYTES, length), &scan);
        for (size_t i = 0; i < scan.separator_count; i++, fields++)
            if (data[separators[i]] == '\n')
            {
                if (!list_row(list, chunk->offset + separators[i] + 1, fields))
                    return;
                fields = 0;
            }
    }
    if (limit == chunk->length && list->next < limit && !scan.in_quotes && !scan.escaped)
        (void) list_row(list, limit, fields);
}

/* Writes the listed rows to `out`, with a delimiter for each missing field. */
static void
copy_rows(const listing *list, char *out)
{
    const haul_compacted *copy = list->copy;
    const char *data = list->chunk->data;
    size_t from = list->chunk->offset;

    for (size_t row = 0; row < copy->count; from = copy->full_end[row++])
    {
        size_t missing = missing_fields(list->profile, copy->fields[row]);
        bool ended = data[copy->own_end[row] - 1] == '\n';

        out = mempcpy(out, data + from, copy->own_end[row] - from - ended);
        memset(out, list->profile->dialect.delimiter, missing);
        out += missing;
        if (ended)
            *out++ = '\n';
    }
    memset(out, 0, HAUL_PADDING);
}

bool
haul_compact(haul_file_reader *reader, const haul_chunk *chunk, haul_batch *batch,
             haul_compacted *copy)
{
    const haul_file_profile *profile = reader->profile;
    bool pads = profile->options->pad_short_rows;
    size_t kept = chunk->last && !pads ? ENDING_BYTES : 0;
    listing list = {reader, profile, chunk, copy, batch->capacity, chunk->offset};
    uint32_t *arrays;
    char *text;

    if (chunk->length - chunk->offset <= kept ||
        !(pads || haul_follows_blank(reader, chunk, chunk->offset)))
        return false;
    haul_arena_reset(batch->arena);
    arrays = haul_arena_take(batch->arena, 4 * list.capacity * sizeof(*arrays));
    if (arrays == NULL)
        return false;
    *copy = (haul_compacted){.own_end = arrays,
                             .full_end = arrays + list.capacity,
                             .blanks = arrays + 2 * list.capacity,
                             .fields = arrays + 3 * list.capacity};
    list_rows(&list, chunk->length - kept);
    if (copy->count == 0 || (!pads && list.blanks < FEWEST_BLANKS) ||
        (text = haul_arena_take(batch->arena, list.bytes + HAUL_PADDING)) == NULL)
        return false;
    copy_rows(&list, text);
    copy->chunk = (haul_chunk){.data = text,
                               .length = list.bytes,
                               .line = chunk->line,
                               .first = chunk->first && chunk->offset == 0,
                               .last = chunk->last && list.next == chunk->length};
    return true;
}

bool
haul_compacted_parse(const haul_compacted *copy, haul_row_walk *walk, haul_batch *batch,
                     size_t field_count, haul_error *error)
{
    bool good;

    batch->rows = 0;
    walk->chunk = copy->chunk;
    good = walk->reader->parse(walk->state, &walk->chunk, batch, error);
    for (size_t row = 0; row < batch->rows; row++)
        for (size_t field = copy->fields[row]; field < field_count; field++)
            batch->cells[field][row].state = HAUL_CELL_NULL;
    return good;
}

void
haul_compacted_finish(const haul_compacted *copy, haul_rows_end end, haul_batch *batch,
                      haul_chunk *chunk)
{
    size_t count = batch->rows + (end != HAUL_ROWS_GOOD);
    uint32_t blanks = 0;

    for (size_t row = 0; row < count; row++)
    {
        bool good = row < batch->rows;

        blanks += good ? copy->blanks[row] : 0;
        batch->row_end[row] = (good ? copy->full_end : copy->own_end)[row];
        batch->row_line[row] += blanks;
    }
    chunk->offset = batch->row_end[count - 1];
    chunk->line = batch->row_line[count - 1];
}
