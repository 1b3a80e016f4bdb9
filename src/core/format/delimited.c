/*
 * delimited.c: turns lines of delimited fields into a batch.
 *
 * This does for many lines at once what the server's NextCopyFromRawFields() does for one.
 * haul_delimited_parse() takes these steps:
 *
 *     1. scan_lines()      the scanner lists the separators, and the marks (see below)
 *     2. find_rows()       checks that each line has the right number of separators
 *     3. make_cells()      field f of row r then ends at entry r * columns + f of the list, so
 *                          cells are made a column at a time without a look at their bytes
 *     4. find_defaults(), find_end_marker()   only if the options call for them
 *     5. decode_fields()   visits the few fields that have marks
 *
 * A mark is the position of a quote, an escape or a quoted line end.
 *
 * Steps 2, 4 and 5 may find a bad row.  If good rows come before it, the step shortens the batch to
 * those, and the call succeeds.  The next call then starts at the bad row, and fails with an empty
 * batch.  So the code that reports a bad row has to handle only row 0.
 */
#include "delimited.h"

#define always_inline static inline __attribute__((always_inline))

/* A batch of long rows ends here, so that its text stays in the cache. */
#define BATCH_BYTES 65536

/* The scanner is given a multiple of this many bytes at a time. */
#define SHORTEST_STEP 256

/*
 * Only one very long line can have more marks than this.  A list of them would take several times
 * the line's own memory, so it is dropped, and the line's fields are decoded byte by byte.
 */
#define MOST_MARKS (4 * BATCH_BYTES)

/*
 * The separators, and the marks, are followed by this many entries that are larger than any
 * position, so that skip_to() can compare so many at once.
 */
#define SENTINELS 16

/* The input of one batch, and what the scanner found in it. */
typedef struct batch_input
{
    const haul_delimited *reader;
    const haul_host *host;
    size_t columns;
    const char *data; /* the rest of the chunk; positions count from here */
    size_t length;
    haul_scan scan;        /* separators[-1] stands just before the first field */
    size_t separator_room; /* the capacities of scan's two arrays */
    size_t mark_room;
    bool marks_dropped; /* see MOST_MARKS */
    size_t terminator;  /* the length of a line end; 0 if the one row ends with the input */
    haul_batch *batch;
    haul_error *error;
} batch_input;

/*
 * Makes room in an array of positions for `more` entries after the first `used`, by moving the
 * array if necessary.  Returns false when memory runs out.  Entry -1 is UINT32_MAX, which wraps to
 * 0 when 1 is added, so that the first field too starts one byte after the separator before it.
 */
static bool
make_room(haul_arena *arena, uint32_t **array, size_t *room, size_t used, size_t more)
{
    size_t entries = 2 * (used + more) + HAUL_PADDING + SENTINELS;
    uint32_t *moved;

    if (used + more + HAUL_PADDING + SENTINELS <= *room)
        return true;
    moved = haul_arena_take(arena, (entries + 1) * sizeof(uint32_t));
    if (moved == NULL)
        return false;
    *moved++ = UINT32_MAX;
    if (used > 0)
        memcpy(moved, *array, used * sizeof(uint32_t));
    *array = moved;
    *room = entries;
    return true;
}

/*
 * Scans at least one line, and little more than the batch can take.  If the input ends without a
 * line end, its end counts as a separator.  False when memory runs out.
 */
static bool
scan_lines(batch_input *input)
{
    haul_scan *scan = &input->scan;
    haul_arena *arena = input->batch->arena;
    size_t wanted = input->batch->capacity * input->columns;
    size_t at = 0;

    do
    {
        /* A separator takes a byte at least, so this many bytes cannot hold too many. */
        size_t step = scan->separator_count < wanted ? wanted - scan->separator_count : 0;

        step = (step + SHORTEST_STEP) / SHORTEST_STEP * SHORTEST_STEP;
        step = step < input->length - at ? step : input->length - at;
        if (!make_room(arena, &scan->separators, &input->separator_room, scan->separator_count,
                       step) ||
            !make_room(arena, &scan->marks, &input->mark_room, scan->mark_count, step))
            return haul_out_of_memory(input->host, input->error);
        input->host->scan(&input->reader->syntax, input->data, at, at + step, scan);
        at += step;
        input->marks_dropped |= scan->mark_count > MOST_MARKS;
        if (input->marks_dropped)
            scan->mark_count = 0;
    } while (at < input->length &&
             (scan->lines == 0 || (scan->separator_count < wanted && at < BATCH_BYTES)));

    input->terminator = scan->lines == 0 ? 0 : 1 + (size_t) input->reader->syntax.crlf;
    if (scan->lines == 0)
        scan->separators[scan->separator_count++] = (uint32_t) input->length;
    memset(scan->separators + scan->separator_count, 0xFF, SENTINELS * sizeof(uint32_t));
    memset(scan->marks + scan->mark_count, 0xFF, SENTINELS * sizeof(uint32_t));
    return true;
}

/* Returns the number of fields in the line whose first field ends at separator number `first`. */
static size_t
fields_from(const batch_input *input, size_t first)
{
    const uint32_t *separators = input->scan.separators;
    size_t last = first;

    while (separators[last] < input->length && input->data[separators[last]] != '\n')
        last++;
    return last - first + 1;
}

/*
 * Whether the first `rows` lines all have the right number of fields.  They do if every
 * input->columns-th separator is a line feed, and no separator between those is.  Sets the rows'
 * row_end whatever the answer.
 */
static bool
lines_are_regular(const batch_input *input, size_t rows)
{
    const haul_scan *scan = &input->scan;
    const uint32_t *last = scan->separators + input->columns - 1;
    uint32_t *row_end = input->batch->row_end;
    size_t lines = 0;

    for (size_t row = 0; row < rows; row++, last += input->columns)
    {
        lines += input->data[*last] == '\n';
        row_end[row] = *last + 1;
    }
    if (lines != rows)
        return false;

    /* If the remaining line feeds all come later, there is none in the middle of these rows. */
    for (size_t i = rows * input->columns; i < scan->separator_count; i++)
        lines += input->data[scan->separators[i]] == '\n';
    return lines == scan->lines;
}

/* Fills in the error for a first row with too few or too many fields.  Returns 0 good rows. */
static size_t
fail_field_count(const batch_input *input)
{
    size_t fields = fields_from(input, 0);

    return input->host->fail(input->error, HAUL_ERROR_DATA, "%zu field%s where %zu %s expected",
                             fields, fields == 1 ? "" : "s", input->columns,
                             input->columns == 1 ? "was" : "were");
}

/* Fills in the error for a first row with the wrong style of line end.  Returns 0 good rows. */
static size_t
fail_line_end(const batch_input *input)
{
    return input->host->fail(input->error, HAUL_ERROR_DATA,
                             "a line end is not of the same style as the first line's");
}

/* find_rows() for the last line of an input that does not end with a line end. */
static size_t
find_last_row(const batch_input *input)
{
    const haul_scan *scan = &input->scan;

    if (scan->in_quotes)
        return input->host->fail(input->error, HAUL_ERROR_DATA, "a quote is never closed");
    if (scan->escaped)
        return input->host->fail(input->error, HAUL_ERROR_DATA, "the input ends in an escape");
    if (scan->stray != SIZE_MAX || scan->after_cr)
        return fail_line_end(input);
    if (scan->separator_count != input->columns)
        return fail_field_count(input);
    input->batch->row_end[0] = (uint32_t) input->length;
    return 1;
}

/*
 * Returns how many leading lines have the right number of fields and the right line end, and sets
 * their row_end.  If it returns 0, it has filled in the error.
 */
static size_t
find_rows(const batch_input *input)
{
    const haul_scan *scan = &input->scan;
    size_t rows = scan->separator_count / input->columns;

    if (input->terminator == 0)
        return find_last_row(input);

    rows = rows < scan->lines ? rows : scan->lines;
    rows = rows < input->batch->capacity ? rows : input->batch->capacity;
    if (input->marks_dropped && rows > 1)
        rows = 1;
    if (!lines_are_regular(input, rows))
    {
        size_t regular = 0;

        while (regular < rows && fields_from(input, regular * input->columns) == input->columns)
            regular++;
        rows = regular;
    }
    if (rows == 0)
        return fail_field_count(input);

    while (rows > 0 && input->batch->row_end[rows - 1] > scan->stray)
        rows--;
    return rows > 0 ? rows : fail_line_end(input);
}

/* How NULL is recognised while cells are made. */
typedef enum null_test
{
    NULL_NEVER,
    NULL_IF_EMPTY,
    NULL_IF_MARKER
} null_test;

/* Makes one column's cells.  `trim` takes the CR of a CR LF off a line's last field. */
always_inline void
make_column(const batch_input *input, size_t column, size_t rows, null_test test)
{
    const char *data = input->data;
    const uint32_t *end = input->scan.separators + column;
    size_t stride = input->columns;
    uint32_t trim = column == stride - 1 && input->terminator == 2;
    haul_marker null = input->reader->null;
    haul_cell *cell = input->batch->cells[column];

#pragma GCC unroll 2
    for (size_t row = 0; row < rows; row++, cell++, end += stride)
    {
        uint32_t start = end[-1] + 1;
        uint32_t length = end[0] - start - trim;
        bool is_null = (test == NULL_IF_EMPTY && length == 0) ||
                       (test == NULL_IF_MARKER && haul_is_marker(&null, data + start, length));

        cell->data = data + start;
        cell->length = length;
        cell->state = is_null ? HAUL_CELL_NULL : HAUL_CELL_VALUE;
    }
}

/* A 16-byte vector, as four numbers of 32 bits and as two of 64. */
typedef uint32_t uint32x4 __attribute__((vector_size(16)));
typedef uint64_t uint64x2 __attribute__((vector_size(16)));

_Static_assert(sizeof(haul_cell) == 16 && offsetof(haul_cell, length) == 8 && HAUL_CELL_VALUE == 0,
               "a cell is made as one vector");

/*
 * Writes two cells with one 16-byte store each.  A haul_cell is an 8-byte address followed by a
 * 4-byte length and a 4-byte state.  `offsets` has the two fields' offsets from `data`, each
 * widened to 64 bits.  `lengths_and_states` has the first cell's length and state, and then the
 * second's.
 */
always_inline void
make_two_cells(haul_cell *first, haul_cell *second, const char *data, uint32x4 offsets,
               uint32x4 lengths_and_states)
{
    uint64x2 addresses = (uint64x2) offsets + (uintptr_t) data;
    uint64x2 cells[] = {__builtin_shufflevector(addresses, (uint64x2) lengths_and_states, 0, 2),
                        __builtin_shufflevector(addresses, (uint64x2) lengths_and_states, 1, 3)};

    memcpy(first, &cells[0], sizeof(*first));
    memcpy(second, &cells[1], sizeof(*second));
}

/*
 * Makes the cells of four neighbouring columns at once.  One vector holds the four separators that
 * end a row's fields, and a vector loaded one entry earlier holds the separators before those
 * fields.  `if_empty` has each column's cell state for an empty field.
 */
static void
make_four_columns(const batch_input *input, size_t column, size_t rows, uint32x4 if_empty)
{
    const char *data = input->data;
    const uint32_t *end = input->scan.separators + column;
    size_t stride = input->columns;
    uint32x4 trim = {0, 0, 0, column + 4 == stride && input->terminator == 2};
    uint32x4 zero = {0};
    haul_cell *cells[4];

    memcpy(cells, input->batch->cells + column, sizeof(cells));
    for (size_t row = 0; row < rows; row++, end += stride)
    {
        uint32x4 starts;
        uint32x4 lengths;
        uint32x4 states;

        memcpy(&starts, end - 1, sizeof(starts));
        memcpy(&lengths, end, sizeof(lengths));
        starts += 1;
        lengths -= starts + trim;
        states = (uint32x4) (lengths == 0) & if_empty;
        make_two_cells(&cells[0][row], &cells[1][row], data,
                       __builtin_shufflevector(starts, zero, 0, 4, 1, 5),
                       __builtin_shufflevector(lengths, states, 0, 4, 1, 5));
        make_two_cells(&cells[2][row], &cells[3][row], data,
                       __builtin_shufflevector(starts, zero, 2, 6, 3, 7),
                       __builtin_shufflevector(lengths, states, 2, 6, 3, 7));
    }
}

/* Makes a cell of each raw field of the rows, and recognises the NULLs that need no decoding. */
static void
make_cells(const batch_input *input, size_t rows)
{
    const haul_delimited *reader = input->reader;

    /*
     * In the text format, a NULL marker such as \N contains an escape.  A field that equals it
     * therefore has a mark, and the decoder recognises it later.
     */
    bool marked = reader->syntax.quote == HAUL_NO_BYTE &&
                  memchr(reader->null.text, reader->syntax.escape, reader->null.length) != NULL;
    const bool *never = reader->force_not_null;
    size_t column = 0;

    for (; (marked || reader->null.length == 0) && column + 4 <= input->columns; column += 4)
    {
        uint32x4 if_empty = {0};

        for (size_t i = 0; i < 4; i++)
            if (!marked && (never == NULL || !never[column + i]))
                if_empty[i] = HAUL_CELL_NULL;
        make_four_columns(input, column, rows, if_empty);
    }
    for (; column < input->columns; column++)
    {
        if (marked || (never != NULL && never[column]))
            make_column(input, column, rows, NULL_NEVER);
        else if (reader->null.length == 0)
            make_column(input, column, rows, NULL_IF_EMPTY);
        else
            make_column(input, column, rows, NULL_IF_MARKER);
    }
}

/*
 * Sets the cells that equal the DEFAULT marker to HAUL_CELL_DEFAULT.  A row that asks for the
 * default of a column without one is bad, and the error is filled in.  Returns the number of rows
 * before the first bad row.
 */
static size_t
find_defaults(const batch_input *input, size_t rows)
{
    for (size_t column = 0; column < input->columns; column++)
    {
        const haul_column *about = &input->reader->setup->columns[column];
        haul_cell *cells = input->batch->cells[column];

        for (size_t row = 0; row < rows; row++)
        {
            if (!haul_is_marker(&input->reader->use_default, cells[row].data, cells[row].length))
                continue;
            cells[row].state = HAUL_CELL_DEFAULT;
            if (about->has_default)
                continue;
            input->host->fail(input->error, HAUL_ERROR_DATA, "column \"%s\" has no default",
                              about->name);
            rows = row;
        }
    }
    return rows;
}

/*
 * Returns the number of rows before a line of just \. in CSV.  Only a table of one column needs
 * this: for any other, such a line has too few fields.  measure_bad_row() sets the error.
 */
static size_t
find_end_marker(const batch_input *input, size_t rows)
{
    const haul_cell *cells = input->batch->cells[0];

    for (size_t row = 0; row < rows; row++)
        if (cells[row].length == 2 && memcmp(cells[row].data, "\\.", 2) == 0)
            return row;
    return rows;
}

/*
 * Returns the first entry of a list of positions, from `entry` on, that is not before `position`.
 * This counts the entries before the position instead of searching for it, which leaves no branch
 * to mispredict.
 */
always_inline const uint32_t *
skip_to(const uint32_t *entry, uint32_t position)
{
    uint32_t passed = 0;

    while (entry[SENTINELS - 1] < position)
        entry += SENTINELS;
    for (size_t i = 0; i < SENTINELS; i++)
        passed += entry[i] < position;
    return entry + passed;
}

/*
 * Decodes the fields that have marks, and sets row_line to the number of lines in each row.
 * Returns the number of rows before the first that the decoder refuses.
 */
static size_t
decode_fields(const batch_input *input, size_t rows)
{
    const haul_scan *scan = &input->scan;
    const uint32_t *mark = scan->marks;
    haul_batch *batch = input->batch;
    uint32_t columns = (uint32_t) input->columns;
    uint32_t limit = batch->row_end[rows - 1];
    uint32_t number = 0; /* of the field, counted through the whole batch */

    for (size_t row = 0; row < rows; row++)
        batch->row_line[row] = 1;

    while (*mark < limit)
    {
        haul_marked_field field = {.base = input->data, .marks = mark};
        haul_cell *cell;
        size_t row;

        number = (uint32_t) (skip_to(scan->separators + number, *mark) - scan->separators);
        row = number / columns;
        field.column = number % columns;
        cell = &batch->cells[field.column][row];
        field.start = (uint32_t) (cell->data - input->data);
        field.end = field.start + cell->length;

        /* Most fields have one mark or two, but a JSON document has dozens. */
        if (*++mark < field.end && *++mark < field.end)
            mark = skip_to(mark, field.end);
        field.mark_count = (size_t) (mark - field.marks);

        if (cell->state == HAUL_CELL_VALUE &&
            !input->reader->decode(input->reader, &field, cell, &batch->row_line[row], batch->arena,
                                   input->error))
            return row;
    }
    return rows;
}

/*
 * Decodes every field of the one row whose marks were dropped.  Returns 1, or 0 if the row is bad.
 */
static size_t
decode_unmarked_row(const batch_input *input)
{
    haul_batch *batch = input->batch;

    batch->row_line[0] = 1;
    for (size_t column = 0; column < input->columns; column++)
    {
        haul_cell *cell = batch->cells[column];
        uint32_t start = (uint32_t) (cell->data - input->data);
        haul_marked_field field = {.column = column,
                                   .base = input->data,
                                   .start = start,
                                   .end = start + cell->length,
                                   .mark_count = cell->length};

        if (cell->state == HAUL_CELL_VALUE &&
            !input->reader->decode(input->reader, &field, cell, batch->row_line, batch->arena,
                                   input->error))
            return 0;
    }
    return 1;
}

/*
 * Sets row_end and row_line for a bad first row as for a good one, so that the caller of parse()
 * can skip the row.  If the row is the end marker, the error becomes HAUL_ERROR_END_MARKER.
 */
static void
measure_bad_row(const batch_input *input)
{
    const haul_scan *scan = &input->scan;
    char line_end = input->reader->syntax.crlf ? '\r' : '\n';
    uint32_t end = scan->separators[fields_from(input, 0) - 1] + (input->terminator != 0);
    uint32_t lines = 1;

    for (size_t i = 0; i < scan->mark_count && scan->marks[i] < end; i++)
        lines += input->data[scan->marks[i]] == line_end;
    if (input->marks_dropped && input->reader->syntax.quote != HAUL_NO_BYTE)
        for (size_t at = 0; at + input->terminator < end; at++)
            lines += input->data[at] == line_end;
    input->batch->row_end[0] = end;
    input->batch->row_line[0] = lines;

    if (end >= 2 && end == 2 + input->terminator && memcmp(input->data, "\\.", 2) == 0 &&
        (input->reader->end_marker || input->reader->syntax.quote == HAUL_NO_BYTE))
        input->host->fail(input->error, HAUL_ERROR_END_MARKER, "end-of-data marker");
}

/*
 * Makes the rows' ends and lines count from the start of the chunk, and moves the chunk past them.
 */
static void
advance(haul_chunk *chunk, haul_batch *batch, size_t rows)
{
    uint32_t offset = (uint32_t) chunk->offset;
    uint32_t line = chunk->line;

    for (size_t row = 0; row < rows; row++)
    {
        line += batch->row_line[row];
        batch->row_line[row] = line;
        batch->row_end[row] += offset;
    }
    chunk->offset = batch->row_end[rows - 1];
    chunk->line = line;
}

bool
haul_delimited_parse(const void *state, haul_chunk *chunk, haul_batch *batch, haul_error *error)
{
    const haul_delimited *reader = state;
    batch_input input = {.reader = reader,
                         .host = reader->setup->host,
                         .columns = reader->setup->column_count,
                         .data = chunk->data + chunk->offset,
                         .length = chunk->length - chunk->offset,
                         .scan = {.stray = SIZE_MAX},
                         .batch = batch,
                         .error = error};
    size_t rows;

    if (input.length == 0)
        return true;
    if (!scan_lines(&input))
    {
        batch->row_end[0] = (uint32_t) input.length;
        batch->row_line[0] = 1;
        advance(chunk, batch, 1);
        return false;
    }

    rows = find_rows(&input);
    make_cells(&input, rows);
    if (reader->use_default.text != NULL)
        rows = find_defaults(&input, rows);
    if (reader->end_marker && input.columns == 1)
        rows = find_end_marker(&input, rows);
    if (rows > 0)
        rows = input.marks_dropped ? decode_unmarked_row(&input) : decode_fields(&input, rows);

    if (rows == 0)
        measure_bad_row(&input);
    advance(chunk, batch, rows > 0 ? rows : 1);
    batch->rows = rows;
    return rows > 0;
}
