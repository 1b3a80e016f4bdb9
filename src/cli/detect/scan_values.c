/*
 * scan_values.c: reads a file ahead of its load, and gathers the stats of each field from batches
 * of cells.
 *
 * For an existing table that is a matter of the first rows, unless they leave a date order or a
 * decimal mark in doubt. For a new table it is the whole file, so that no type has to change once
 * rows have been sent.
 */
#include "cli/detect/steps.h"

#include "cli/common/progress.h"
#include "cli/input/file_rows.h"
#include "support/calendar.h"

#include <inttypes.h>

#define CHUNK_BYTES ((size_t) 128 << 10)

/* So many chunks are scanned even if nothing is in doubt. */
#define FEWEST_CHUNKS 2

/* Within so many rows, one number that needs more room than another is not worth a note. */
#define EARLY_ROWS 100

typedef struct value_scan
{
    haul_file_profile *profile;
    haul_field_stats *stats; /* for each field */
    bool infers_types, tolerant;
    haul_row_reader *reader;
    haul_batch *batch;
    uint64_t lines;      /* before the current chunk, title included */
    uint32_t batch_line; /* before the current batch, within its chunk */
    uint64_t rows;       /* before the current batch */

    /*
     * The first of the latest rows that look like a footer.  If a row of data follows, they were no
     * footer, and the first field becomes text.
     */
    haul_example remark;

    /* The first row of NULLs, and a last row like a footer.  Both are loaded, with a note. */
    uint64_t null_row_line;
    haul_example closing;

    const haul_chunk *chunk;         /* the current one */
    haul_file_options sheet_options; /* by which a sheet's own numbers are classified */
} value_scan;

/* A value of a row of the current batch, with its line in the file. */
static haul_example
example_at(const value_scan *self, size_t row, haul_cell value)
{
    uint32_t line = row > 0 ? self->batch->row_line[row - 1] : self->batch_line;

    return (haul_example){self->profile->name,
                          haul_row_lines_find(self->reader->row_lines, self->lines + line + 1).line,
                          haul_excerpt_of(value.data, value.length)};
}

/*
 * Gives a field a wider type, and remembers the cause and, if that is worth a note, the old type.
 */
static void
widen(const value_scan *self, haul_field_stats *stats, haul_inferred_type type,
      const haul_example *cause)
{
    if (stats->type != HAUL_INFERRED_NONE &&
        (type == HAUL_INFERRED_TEXT || self->rows > EARLY_ROWS))
        stats->was = stats->type;
    stats->widening = *cause;
    stats->type = type;
}

/*
 * Whether a cell is sure to show nothing new about its field. This spares classifying the commonest
 * values: ISO dates, and numbers of up to nine bytes that are whole or have two decimals.
 */
static bool
is_routine(const haul_field_stats *stats, haul_cell cell)
{
    size_t digits = 0;

    if (stats->type == HAUL_INFERRED_DATE)
        return cell.length == HAUL_ISO_DATE_BYTES && cell.data[0] != '0' &&
               haul_read_date(cell.data, &(int32_t){0});
    if (stats->type == HAUL_INFERRED_NONE || stats->type > HAUL_INFERRED_NUMERIC || cell.length > 9)
        return false;
    while (digits < cell.length && haul_is_digit(cell.data[digits]))
        digits++;
    if (digits == 0 || (cell.data[0] == '0' && digits > 1) ||
        !(stats->evidence & HAUL_SHOWS(FINITE)))
        return false;
    return (digits == cell.length && (stats->evidence & HAUL_SHOWS(UNMARKED)) != 0) ||
           (digits + 3 == cell.length && cell.data[digits] == '.' &&
            haul_is_digit(cell.data[digits + 1]) && haul_is_digit(cell.data[digits + 2]) &&
            (~stats->evidence & (HAUL_SHOWS(POINT) | HAUL_SHOWS(FRACTION))) == 0);
}

/* As haul_classify_value().  A sheet's own numbers show nothing of the marks in its text. */
static haul_inferred_type
classify(const value_scan *self, const haul_cell *cell, haul_cell value, unsigned *evidence)
{
    haul_inferred_type type;

    if (!haul_is_sheet_number(self->profile, self->chunk, cell))
        return haul_classify_value(value, self->profile->options, evidence);
    type = haul_classify_value(value, &self->sheet_options, evidence);
    *evidence &= ~HAUL_SHOWS(POINT);
    return type;
}

haul_inferred_type
haul_join_types(const haul_file_options *options, haul_inferred_type a, haul_inferred_type b)
{
    haul_inferred_type narrower = a < b ? a : b, wider = a < b ? b : a;

    if (options->timezone != NULL && narrower >= HAUL_INFERRED_DATE &&
        wider == HAUL_INFERRED_TIMESTAMPTZ)
        return wider;
    return haul_inferred_join(a, b);
}

/*
 * Classifies a value, and adds it to its field's stats. Text that may be a header or a footer does
 * not widen the type yet: it is set aside in first_text or remark.
 */
static void
count_cell(value_scan *self, size_t field, size_t row, haul_cell cell)
{
    const haul_file_profile *profile = self->profile;
    haul_field_stats *stats = &self->stats[field];
    haul_cell value = haul_trimmed(cell);
    unsigned evidence = 0;
    haul_inferred_type type;
    haul_example cause;

    /* COPY quotes an empty string to tell it from NULL, but other writers quote everything. */
    if (value.length == 0 && !profile->options->strict &&
        (profile->quotes_everything || profile->not_from_copy || profile->options->null_count > 0))
        return;
    type = haul_join_types(profile->options, stats->type, classify(self, &cell, value, &evidence));
    if (type == stats->type && (evidence & ~stats->evidence) == 0)
        return;

    cause = example_at(self, row, value);
    for (size_t item = 0; item < HAUL_EVIDENCE_COUNT; item++)
        if ((evidence & ~stats->evidence) >> item & 1)
            stats->first_with[item] = cause;
    stats->evidence |= evidence;

    if (type == HAUL_INFERRED_TEXT && self->rows + row == 0)
        stats->first_text = cause;
    else if (type == HAUL_INFERRED_TEXT && field == 0 && stats->type != HAUL_INFERRED_NONE &&
             !profile->options->strict && haul_could_be_footer(profile, self->batch, row))
        self->remark = self->remark.line == 0 ? cause : self->remark;
    else if (type != stats->type)
        widen(self, stats, type, &cause);
}

/* Adds a field's cells in the current batch to its stats. */
static void
count_field(value_scan *self, size_t field)
{
    haul_field_stats *stats = &self->stats[field];
    const haul_cell *cells = self->batch->cells[field];

    for (size_t row = 0; row < self->batch->rows; row++)
    {
        if (field == 0 && self->remark.line != 0 &&
            !haul_could_be_footer(self->profile, self->batch, row) &&
            (cells[row].state == HAUL_CELL_VALUE || self->profile->field_count > 1))
        {
            widen(self, stats, HAUL_INFERRED_TEXT, &self->remark);
            self->remark.line = 0;
        }
        if (self->infers_types && stats->type == HAUL_INFERRED_TEXT &&
            !self->profile->options->type_count)
            return;
        if (cells[row].state != HAUL_CELL_VALUE || is_routine(stats, cells[row]))
            continue;
        stats->filled = stats->filled || haul_trimmed(cells[row]).length > 0;
        count_cell(self, field, row, cells[row]);
    }
}

/*
 * For a new table: remembers the first row of NULLs, and whether the last row so far is like a
 * footer.
 */
static void
watch_rows(value_scan *self)
{
    const haul_file_profile *profile = self->profile;
    const haul_batch *batch = self->batch;
    size_t last = batch->rows - 1;

    if (!self->infers_types || batch->rows == 0 || profile->field_count == 1 ||
        !profile->dialect.csv)
        return;
    for (size_t row = 0; row < batch->rows && self->null_row_line == 0; row++)
    {
        size_t nulls = 0;

        while (nulls < profile->field_count && batch->cells[nulls][row].state == HAUL_CELL_NULL)
            nulls++;
        if (nulls == profile->field_count)
            self->null_row_line = example_at(self, row, (haul_cell){0}).line;
    }
    self->closing.line = 0;
    if (haul_could_be_footer(profile, batch, last) && !haul_is_digit(batch->cells[0][last].data[0]))
        self->closing = example_at(self, last, batch->cells[0][last]);
}

/* Notes what watch_rows() has found. `ended` says that the whole file was scanned. */
static void
tell_of_rows(const value_scan *self, bool ended)
{
    haul_file_profile *profile = self->profile;

    if (self->null_row_line != 0 && profile->options->skip_blank == HAUL_DETECT)
        haul_note(profile,
                  "line %" PRIu64
                  " is taken for a row of NULLs; --blank-rows skip leaves such rows out",
                  self->null_row_line);
    if (self->closing.line != 0 && ended && self->remark.line == 0 &&
        !profile->options->footer.given)
        haul_note(profile,
                  "line %" PRIu64
                  " (\"%s\") is taken for data; if it is a footer, pass --skip-footer",
                  self->closing.line, self->closing.value.text);
}

/*
 * Whether a field's values go into its stats.  For a new table, those of every loaded field do.
 * Otherwise only dates and numbers do, and only if the format gives them as text.
 */
static bool
is_scanned(const value_scan *self, size_t field)
{
    haul_field_role role = self->profile->rules[field].role;

    if (self->infers_types)
        return role != HAUL_ROLE_IGNORED;
    return (haul_is_number_role(role) || role == HAUL_ROLE_DATE) &&
           self->reader->setup.columns[field].form == HAUL_FORM_TEXT;
}

/* Adds all rows of a chunk to the stats. Throws for a bad row, unless the scan is tolerant. */
static void
scan_chunk(value_scan *self, const haul_chunk *chunk)
{
    haul_row_walk walk = haul_row_reader_walk(self->reader, chunk);
    haul_batch *batch = self->batch;

    self->chunk = chunk;
    while (walk.chunk.offset < walk.chunk.length)
    {
        haul_rows_report report;
        haul_rows_end end;

        self->batch_line = walk.chunk.line;
        end = self->reader->routine->rows(self->reader, &walk, batch, &report);
        for (size_t field = 0; field < self->profile->field_count; field++)
            if (is_scanned(self, field))
                count_field(self, field);
        watch_rows(self);
        self->rows += batch->rows;
        if (end == HAUL_ROWS_THEN_BAD && (report.error.kind != HAUL_ERROR_DATA || !self->tolerant))
            haul_input_throw_error(self->reader->name,
                                   example_at(self, batch->rows, (haul_cell){0}).line,
                                   &report.error);
    }
    self->lines += walk.chunk.line;
}

/* Whether more rows could decide some field's date order or decimal mark. */
static bool
any_in_doubt(const haul_detector *detector)
{
    for (size_t field = 0; field < detector->profile->field_count; field++)
        if (haul_in_doubt(detector, field))
            return true;
    return false;
}

/* Scans chunks until the file ends, or until no more are needed. */
static void
scan_chunks(value_scan *self, haul_detector *detector)
{
    for (size_t count = 0;; count++)
    {
        bool needed = self->infers_types || any_in_doubt(detector);
        uint64_t done, total;

        if ((!needed && count >= FEWEST_CHUNKS) ||
            !haul_detector_next_chunk(detector, CHUNK_BYTES, needed, self->lines + 1))
            return;
        scan_chunk(self, &detector->piece.chunk);
        self->reader->routine->progress(self->reader, &done, &total);
        if (self->infers_types)
            haul_progress_update(self->rows, done, total > 0 ? (double) done / (double) total : -1);
    }
}

haul_example
haul_scan_values(haul_detector *detector, bool infers_types, bool tolerant)
{
    haul_file_profile *profile = detector->profile;
    haul_file_profile as_written = *profile;
    value_scan self = {profile, detector->stats, infers_types, tolerant};

    /* The values must arrive as the file has them, so the reader gets rules that change nothing. */
    as_written.rules =
        haul_arena_array(&profile->arena, profile->field_count, sizeof(haul_field_rule));
    haul_detector_begin_pass(detector, &as_written, /* last_pass = */ false);
    self.sheet_options =
        (haul_file_options){.decimal = '.', .date_order = profile->options->date_order};
    self.reader = &detector->reader->base;
    self.batch = detector->batch;
    self.lines = self.reader->lines_before;
    scan_chunks(&self, detector);

    /* Text in the first row, which count_cell() has set aside, widens its field after all. */
    for (haul_field_stats *stats = self.stats; stats < self.stats + profile->field_count; stats++)
        if (stats->first_text.line != 0 && stats->type != HAUL_INFERRED_TEXT)
            widen(&self, stats, HAUL_INFERRED_TEXT, &stats->first_text);
    tell_of_rows(&self, detector->piece.ending == HAUL_ENDING_INPUT);

    /* The load judges the rows again, with their real roles.  "sniff" has only this scan. */
    if (infers_types)
        profile->row_guesses = detector->reader->row_guesses & ~(1U << HAUL_GUESS_LAST_ROW);
    haul_detector_end_pass(detector);
    return self.remark;
}
