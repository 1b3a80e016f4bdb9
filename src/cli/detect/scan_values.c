/*
 * scan_values.c: reads a file ahead of its load, and tallies what each field's values show.
 *
 * For an existing table that is a matter of the first rows, unless they leave a date order or a
 * decimal mark in doubt.  For a new table it is the whole file, so that no type has to change once
 * rows have been sent.
 */
#include "cli/input/rows.h"

#include "cli/common/progress.h"
#include "cli/common/text.h"
#include "core/read/chunker.h"

#include <inttypes.h>

#define CHUNK_BYTES ((size_t) 128 << 10)
#define FEWEST_CHUNKS 2

/* Among the first rows, one number needing more room than another is no news. */
#define EARLY_ROWS 100

typedef struct survey
{
    haul_findings *found;
    bool designing;
    bool tolerant;
    haul_rule *rules; /* the real ones; the walk is given rules that respell nothing */
    haul_batch *batch;
    uint64_t lines; /* before the current chunk, title included */
    uint32_t batch_line;
    uint64_t rows;

    /* The first of the rows that would make the first field text, if they prove not to be last. */
    haul_witness remark;

    /* Rows that are loaded, though they may not be data. */
    uint64_t null_row_line;
    haul_witness closing;
} survey;

static haul_witness
witness(const survey *self, size_t row, haul_cell value)
{
    uint32_t line = row > 0 ? self->batch->row_line[row - 1] : self->batch_line;

    return (haul_witness){self->found->input.name, self->lines + line + 1,
                          haul_excerpt_of(value.data, value.length)};
}

static void
widen(const survey *self, haul_tally *tally, haul_kind kind, const haul_witness *cause)
{
    if (tally->kind != HAUL_KIND_NONE && (kind == HAUL_KIND_TEXT || self->rows > EARLY_ROWS))
        tally->was = tally->kind;
    tally->widening = *cause;
    tally->kind = kind;
}

/* YYYY-MM-DD, on a day that every month has. */
static bool
is_routine_date(haul_cell cell)
{
    const char *at = cell.data;
    int month, day;

    if (cell.length != HAUL_ISO_DATE_BYTES || at[0] == '0')
        return false;
    for (size_t i = 0; i < HAUL_ISO_DATE_BYTES; i++)
        if (i == 4 || i == 7 ? at[i] != '-' : !haul_is_digit(at[i]))
            return false;
    month = (at[5] - '0') * 10 + at[6] - '0';
    day = (at[8] - '0') * 10 + at[9] - '0';
    return month >= 1 && month <= 12 && day >= 1 && day <= 28;
}

/* By far the commonest values, which show nothing new once a field is known to hold their like. */
static bool
is_routine(const haul_tally *tally, haul_cell cell)
{
    size_t digits = 0;

    if (tally->kind == HAUL_KIND_DATE)
        return is_routine_date(cell);
    if (tally->kind == HAUL_KIND_NONE || tally->kind > HAUL_KIND_NUMERIC || cell.length > 9)
        return false;
    while (digits < cell.length && haul_is_digit(cell.data[digits]))
        digits++;
    if (digits == 0 || (cell.data[0] == '0' && digits > 1) || !(tally->signs & HAUL_SIGN(FINITE)))
        return false;
    return (digits == cell.length && (tally->signs & HAUL_SIGN(UNMARKED)) != 0) ||
           (digits + 3 == cell.length && cell.data[digits] == '.' &&
            haul_is_digit(cell.data[digits + 1]) && haul_is_digit(cell.data[digits + 2]) &&
            (~tally->signs & (HAUL_SIGN(POINT) | HAUL_SIGN(FRACTION))) == 0);
}

static void
tally_cell(survey *self, size_t field, size_t row, haul_cell cell)
{
    const haul_findings *found = self->found;
    haul_tally *tally = &found->tallies[field];
    haul_cell value = haul_trimmed(cell);
    unsigned signs = 0;
    haul_kind kind;
    haul_witness cause;

    /* COPY quotes an empty string to tell it from NULL, but other writers quote everything. */
    if (value.length == 0 && !found->options->strict &&
        (found->quotes_everything || found->by_hand || found->options->null_count > 0))
        return;
    kind = haul_kind_join(tally->kind, haul_kind_of(value, found->options, &signs));
    if (kind == tally->kind && (signs & ~tally->signs) == 0)
        return;

    cause = witness(self, row, value);
    for (size_t sign = 0; sign < HAUL_SIGN_COUNT; sign++)
        if ((signs & ~tally->signs) >> sign & 1)
            tally->first_with[sign] = cause;
    tally->signs |= signs;

    if (kind == HAUL_KIND_TEXT && self->rows + row == 0)
        tally->first_text = cause;
    else if (kind == HAUL_KIND_TEXT && field == 0 && tally->kind != HAUL_KIND_NONE &&
             !found->options->strict && haul_could_be_footer(found, self->batch, row))
        self->remark = self->remark.line == 0 ? cause : self->remark;
    else if (kind != tally->kind)
        widen(self, tally, kind, &cause);
}

static void
tally_field(survey *self, size_t field)
{
    haul_tally *tally = &self->found->tallies[field];
    const haul_cell *cells = self->batch->cells[field];

    for (size_t row = 0; row < self->batch->rows; row++)
    {
        if (field == 0 && self->remark.line != 0 &&
            !haul_could_be_footer(self->found, self->batch, row) &&
            (cells[row].state == HAUL_CELL_VALUE || self->found->field_count > 1))
        {
            widen(self, tally, HAUL_KIND_TEXT, &self->remark);
            self->remark.line = 0;
        }
        if (self->designing && tally->kind == HAUL_KIND_TEXT && !self->found->options->type_count)
            return;
        if (cells[row].state != HAUL_CELL_VALUE || is_routine(tally, cells[row]))
            continue;
        tally->filled = tally->filled || haul_trimmed(cells[row]).length > 0;
        tally_cell(self, field, row, cells[row]);
    }
}

static void
watch_rows(survey *self)
{
    const haul_findings *found = self->found;
    const haul_batch *batch = self->batch;
    size_t last = batch->rows - 1;

    if (!self->designing || batch->rows == 0 || found->field_count == 1 || !found->dialect.csv)
        return;
    for (size_t row = 0; row < batch->rows && self->null_row_line == 0; row++)
    {
        size_t nulls = 0;

        while (nulls < found->field_count && batch->cells[nulls][row].state == HAUL_CELL_NULL)
            nulls++;
        if (nulls == found->field_count)
            self->null_row_line = witness(self, row, (haul_cell){0}).line;
    }
    self->closing.line = 0;
    if (haul_could_be_footer(found, batch, last) && !haul_is_digit(batch->cells[0][last].data[0]))
        self->closing = witness(self, last, batch->cells[0][last]);
}

static void
tell_of_rows(const survey *self, bool ended)
{
    haul_findings *found = self->found;

    if (self->null_row_line != 0 && found->options->skip_blank == HAUL_DETECT)
        haul_note(found,
                  "line %" PRIu64
                  " is taken for a row of NULLs; --blank-rows skip leaves such rows out",
                  self->null_row_line);
    if (self->closing.line != 0 && ended && self->remark.line == 0 && !found->options->footer_given)
        haul_note(found,
                  "line %" PRIu64
                  " (\"%s\") is taken for data; if it is a footer, pass --skip-footer",
                  self->closing.line, self->closing.value.text);
}

static bool
is_surveyed(const survey *self, size_t field)
{
    haul_role role = self->rules[field].role;

    if (self->designing)
        return role != HAUL_ROLE_IGNORED;
    return (role == HAUL_ROLE_INTEGER || role == HAUL_ROLE_DECIMAL || role == HAUL_ROLE_DATE) &&
           self->found->input.setup.columns[field].form == HAUL_FORM_TEXT;
}

static bool
survey_chunk(survey *self, const haul_chunk *chunk, haul_problem *problem)
{
    haul_findings *found = self->found;
    haul_row_walk walk = haul_input_walk(&found->input, chunk);
    haul_batch *batch = self->batch;

    while (walk.chunk.offset < walk.chunk.length)
    {
        haul_rows_report report;
        haul_rows_end end;

        self->batch_line = walk.chunk.line;
        end = haul_input_rows(&found->input, &walk, batch, &report);
        for (size_t field = 0; field < found->field_count; field++)
            if (is_surveyed(self, field))
                tally_field(self, field);
        watch_rows(self);
        self->rows += batch->rows;
        if (end == HAUL_ROWS_THEN_BAD &&
            (report.error.kind != HAUL_ERROR_DATA || (self->designing && !self->tolerant)))
            return haul_refuse_for(problem, &report.error,
                                   witness(self, batch->rows, (haul_cell){0}).line);
    }
    self->lines += walk.chunk.line;
    return true;
}

static bool
any_in_doubt(survey *self)
{
    haul_findings *found = self->found;
    haul_rule *idle = found->rules;
    bool doubt = false;

    found->rules = self->rules;
    for (size_t field = 0; field < found->field_count && !doubt; field++)
        doubt = haul_in_doubt(found, field);
    found->rules = idle;
    return doubt;
}

static bool
survey_chunks(survey *self, haul_chunker *chunker, haul_piece *piece, haul_problem *problem)
{
    haul_findings *found = self->found;

    for (size_t count = 0; piece->ending == HAUL_ENDING_NONE; count++)
    {
        bool needed = self->designing || any_in_doubt(self);
        uint64_t done, total;

        if ((!needed && count >= FEWEST_CHUNKS) ||
            !haul_chunker_next(chunker, piece, needed || !found->start_stalled))
            return true;

        /* A load into an existing table will come to the same fault, and report it in its turn. */
        if (piece->ending > HAUL_ENDING_INPUT)
            return !needed || haul_refuse_for(problem, &chunker->error, self->lines + 1);
        if (!survey_chunk(self, &piece->chunk, problem))
            return false;
        haul_input_progress(&found->input, &done, &total);
        if (self->designing)
            haul_progress_update(self->rows, done, total > 0 ? (double) done / (double) total : -1);
    }
    return true;
}

/* Text in the first row is told of last, since only then is it known what the others hold. */
static bool
conclude(survey *self, haul_problem *problem)
{
    for (size_t field = 0; field < self->found->field_count; field++)
    {
        haul_tally *tally = &self->found->tallies[field];

        if (tally->first_text.line != 0 && tally->kind != HAUL_KIND_TEXT)
            widen(self, tally, HAUL_KIND_TEXT, &tally->first_text);
    }
    if (self->remark.line == 0 || !self->designing || self->tolerant ||
        self->found->first_is_chosen || self->found->tallies[0].kind == HAUL_KIND_TEXT)
        return true;
    haul_refuse(problem, HAUL_ERROR_DATA, self->remark.line,
                "\"%s\" would make text of a column that is %s in every row above",
                self->remark.value.text, haul_kind_sql(self->found->tallies[0].kind));
    return haul_advise(problem, HAUL_FOOTER_HINT " If it is data, pass --type.");
}

bool
haul_survey(haul_findings *found, bool designing, bool tolerant, haul_problem *problem)
{
    haul_input *input = &found->input;
    size_t count = found->field_count;
    survey self = {found, designing, tolerant, found->rules, .lines = input->lines_before};
    haul_chunker chunker = {.chunk_bytes = CHUNK_BYTES, .longest_row = input->longest_row};
    haul_piece piece = {0};
    bool done;

    if (!haul_restart(found, true, problem) || !haul_reader_open(found, problem))
        return false;
    chunker.source = input->source;
    chunker.reader = input->reader;
    chunker.state = input->state;
    self.batch = haul_need(haul_batch_create(count, haul_batch_capacity(count)));
    found->rules = haul_pool_array(&found->pool, count, sizeof(haul_rule));

    done = survey_chunks(&self, &chunker, &piece, problem) && conclude(&self, problem);

    /* The load judges the rows again, with their real roles.  "sniff" has only this survey. */
    found->row_guesses &= designing ? ~(1U << HAUL_GUESS_LAST_ROW) : 0;
    tell_of_rows(&self, piece.ending == HAUL_ENDING_INPUT);

    found->rules = self.rules;
    haul_batch_free(self.batch);
    haul_buffer_free(&piece.buffer);
    haul_chunker_free(&chunker);
    haul_stack_close(found);
    return done;
}
