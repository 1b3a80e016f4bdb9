/*
 * file_rows.c: parses a batch of a file's rows, in place or from a compacted copy.  Any thread.
 *
 * A format wants rows of one width, and ends its batch at any other.  With a blank line after
 * every row, or with many short rows, each batch would be one row long.  So such rows are copied,
 * without the blank ones, with the short ones padded and the long ones cut as the options allow,
 * and the copy is parsed in their place.
 */
#include "cli/input/file_rows.h"

/* The scanner is run on this many bytes at a time. */
#define STEP_BYTES 1024

/* A copy takes no more rows once it is this long. */
#define COPY_BYTES 65536

/* Fewer blank rows are not worth a copy, which cannot go to the server verbatim. */
#define FEWEST_BLANKS 3

/* So much of a file's end is parsed in place, since footer.c must see the blank rows there. */
#define ENDING_BYTES 1024

/* A copy of some rows of a chunk, without blank rows, and with the others of one width. */
typedef struct row_copy
{
    haul_file_reader *reader;
    const haul_chunk *from;
    size_t capacity, count;
    size_t next; /* where the row after the listed ones starts */
    size_t all_blanks;
    bool cuts; /* rows lose the fields past the last */

    uint32_t *own_end;  /* for each row, in the original chunk */
    uint32_t *full_end; /* and after the blank rows that follow */
    uint32_t *blanks;   /* how many those are */
    uint32_t *fields;   /* how many it had before padding */
    uint32_t *kept_end; /* where the fields that it keeps end, without a line end */

    haul_chunk chunk; /* its length grows as rows are listed */
} row_copy;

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
 * or its meaning as the end-of-data marker.  A row with too many fields has those from `surplus`
 * on.
 */
static bool
list_row(row_copy *copy, size_t end, size_t fields, size_t surplus)
{
    const haul_file_profile *profile = copy->reader->profile;
    const char *row = copy->from->data + copy->next;
    size_t length = end - copy->next;

    if (copy->count > 0 && haul_is_filler(&profile->dialect, row[0]) &&
        haul_blank_length(copy->reader, copy->from, copy->next) == length)
    {
        copy->blanks[copy->count - 1]++;
        copy->all_blanks++;
    }
    else if (copy->count == copy->capacity || copy->chunk.length >= COPY_BYTES ||
             profile->host->valid_utf8(row, length) < length ||
             (!profile->dialect.csv && length <= 3 && memcmp(row, "\\.", 2) == 0))
        return false;
    else
    {
        size_t text_end = end - (row[length - 1] == '\n');
        size_t kept_end = copy->cuts && fields > profile->field_count ? surplus : text_end;

        copy->kept_end[copy->count] = (uint32_t) kept_end;
        copy->own_end[copy->count] = (uint32_t) end;
        copy->fields[copy->count] = (uint32_t) fields;
        copy->blanks[copy->count++] = 0;
        copy->chunk.length += length - (text_end - kept_end) + missing_fields(profile, fields);
    }
    copy->full_end[copy->count - 1] = (uint32_t) end;
    copy->next = end;
    return true;
}

/* Lists the chunk's next rows, up to offset `limit`, with the number of fields in each. */
static void
list_rows(row_copy *copy, size_t limit)
{
    const haul_chunk *chunk = copy->from;
    const char *data = chunk->data + chunk->offset;
    size_t length = limit - chunk->offset;
    const haul_file_profile *profile = copy->reader->profile;
    haul_syntax syntax = haul_dialect_syntax(&profile->dialect);
    uint32_t separators[STEP_BYTES + HAUL_PADDING], marks[STEP_BYTES + HAUL_PADDING];
    haul_scan scan = {.separators = separators, .marks = marks, .stray = SIZE_MAX};
    size_t fields = 1, surplus = 0;

    for (size_t at = 0; at < length; at += STEP_BYTES)
    {
        scan.separator_count = scan.mark_count = 0;
        profile->host->scan(&syntax, data, at, haul_min(at + STEP_BYTES, length), &scan);
        for (size_t i = 0; i < scan.separator_count; i++, fields++)
            if (data[separators[i]] == '\n')
            {
                if (!list_row(copy, chunk->offset + separators[i] + 1, fields, surplus))
                    return;
                fields = 0;
            }
            else if (fields == profile->field_count)
                surplus = chunk->offset + separators[i];
    }
    if (limit == chunk->length && copy->next < limit && !scan.in_quotes && !scan.escaped)
        (void) list_row(copy, limit, fields, surplus);
}

/* Writes the listed rows to `out`, with a delimiter for each missing field. */
static void
copy_rows(const row_copy *copy, char *out)
{
    const haul_file_profile *profile = copy->reader->profile;
    const char *data = copy->from->data;
    size_t from = copy->from->offset;

    for (size_t row = 0; row < copy->count; from = copy->full_end[row++])
    {
        size_t missing = missing_fields(profile, copy->fields[row]);
        bool ended = data[copy->own_end[row] - 1] == '\n';

        out = mempcpy(out, data + from, copy->kept_end[row] - from);
        memset(out, profile->dialect.delimiter, missing);
        out += missing;
        if (ended)
            *out++ = '\n';
    }
    memset(out, 0, HAUL_PADDING);
}

/* Whether the chunk's next row has fields that --extra-columns ignore leaves out. */
static bool
starts_with_long_row(const row_copy *copy)
{
    const haul_file_profile *profile = copy->reader->profile;
    const haul_chunk *chunk = copy->from;
    size_t end;

    return copy->cuts &&
           haul_count_fields(&profile->dialect, chunk->data + chunk->offset,
                             chunk->length - chunk->offset, &end) > profile->field_count;
}

/* Copies the chunk's next rows into the batch's arena.  False if they are best read in place. */
static bool
make_copy(row_copy *copy, haul_batch *batch)
{
    const haul_chunk *chunk = copy->from;
    bool reshapes = copy->reader->profile->options->pad_short_rows || starts_with_long_row(copy);
    size_t kept = chunk->last && !reshapes ? ENDING_BYTES : 0;
    char *text;

    if (chunk->length - chunk->offset <= kept ||
        !(reshapes || haul_follows_blank(copy->reader, chunk, chunk->offset)))
        return false;

    haul_arena_reset(batch->arena);
    copy->own_end = haul_arena_take(batch->arena, 5 * copy->capacity * sizeof(uint32_t));
    if (copy->own_end == NULL)
        return false;
    copy->full_end = copy->own_end + copy->capacity;
    copy->blanks = copy->full_end + copy->capacity;
    copy->fields = copy->blanks + copy->capacity;
    copy->kept_end = copy->fields + copy->capacity;

    list_rows(copy, chunk->length - kept);
    if (copy->count == 0 || (!reshapes && copy->all_blanks < FEWEST_BLANKS) ||
        (text = haul_arena_take(batch->arena, copy->chunk.length + HAUL_PADDING)) == NULL)
        return false;
    copy_rows(copy, text);
    copy->chunk.data = text;
    copy->chunk.line = chunk->line;
    copy->chunk.first = chunk->first && chunk->offset == 0;
    copy->chunk.last = chunk->last && copy->next == chunk->length;
    return true;
}

/* Returns the number of lines in what a row has lost by being cut, and notes a lost value. */
static uint32_t
examine_surplus(const row_copy *copy, size_t row)
{
    const haul_dialect *dialect = &copy->reader->profile->dialect;
    const char *data = copy->from->data;
    uint32_t lines = 0;

    for (size_t at = copy->kept_end[row]; at < copy->own_end[row]; at++)
    {
        lines += data[at] == '\n' && at + 1 < copy->own_end[row];
        if (!copy->reader->cut_rows && !haul_is_filler(dialect, data[at]))
            copy->reader->cut_rows = true;
    }
    return lines;
}

/* Reads a batch from the copy, and moves the walk past the rows that it came from. */
static haul_rows_end
read_copy(const row_copy *copy, haul_row_walk *walk, haul_batch *batch, haul_rows_report *report)
{
    haul_row_walk inner = {.chunk = copy->chunk};
    uint32_t lines = 0; /* that the copy lacks */
    haul_rows_end end;
    bool parsed;

    batch->rows = 0;
    parsed = walk->reader->parse(walk->state, &inner.chunk, batch, &report->error);
    for (size_t row = 0; row < batch->rows; row++)
        for (size_t field = copy->fields[row]; field < copy->reader->profile->field_count; field++)
            batch->cells[field][row].state = HAUL_CELL_NULL;
    end = haul_check_rows(copy->reader, &inner, batch, &copy->chunk, parsed, report);

    /* The batch's positions go back to the original, with that of a blank or bad row after it. */
    for (size_t row = 0; row < batch->rows + (end != HAUL_ROWS_GOOD); row++)
    {
        bool good = row < batch->rows;

        lines += (good ? copy->blanks[row] : 0) + (copy->cuts ? examine_surplus(copy, row) : 0);
        walk->chunk.offset = batch->row_end[row] = (good ? copy->full_end : copy->own_end)[row];
        walk->chunk.line = batch->row_line[row] += lines;
    }
    report->changed = true;
    report->blanks_after = copy->blanks;
    return end;
}

haul_rows_end
haul_file_rows(haul_row_reader *base, haul_row_walk *walk, haul_batch *batch,
               haul_rows_report *report)
{
    haul_file_reader *reader = (haul_file_reader *) base;
    const haul_chunk from = walk->chunk;
    size_t blank = haul_blank_length(reader, &from, from.offset);
    row_copy copy = {reader, &from, batch->capacity, .next = from.offset,
                     .cuts = reader->profile->options->ignores_extra == HAUL_YES};

    *report = (haul_rows_report){.field = HAUL_NO_COLUMN};
    if (blank > 0)
    {
        batch->row_end[0] = (uint32_t) (from.offset + blank);
        batch->row_line[0] = from.line + 1;
        haul_end_batch_at(walk, batch, 0);
        return HAUL_ROWS_THEN_BLANK;
    }
    if (reader->profile->delimited && make_copy(&copy, batch))
        return read_copy(&copy, walk, batch, report);
    return haul_check_rows(reader, walk, batch, &from, haul_next_rows(walk, batch, &report->error),
                           report);
}
