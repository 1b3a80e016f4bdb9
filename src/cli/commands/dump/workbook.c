/*
 * workbook.c: writes rows to a sheet through libxlsxwriter, in its mode of constant memory.
 *
 * encode() judges each value, on any thread, and emit() passes the results to the library.  The
 * library keeps the sheet in temporary files and does not notice when it cannot write them, so the
 * finished workbook is read back before any of it is given out.
 */
#include "cli/commands/dump/workbook.h"

#include "cli/commands/dump/workbook_cell.h"
#include "cli/common/atomic_file.h"
#include "cli/input/input_error.h"
#include "cli/input/workbook/part.h"
#include "support/utf8.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xlsxwriter.h>

/* The most characters in a cell. */
#define LONGEST_TEXT 32767

#define SHEET_PART "xl/worksheets/sheet1.xml"

/* The XML of a cell takes at most so many bytes, and so many more for each byte of its text. */
#define CELL_XML_BYTES 96
#define XML_PER_TEXT_BYTE 7

/* A column is as wide as its name and its values need, within these bounds. */
#define NARROWEST 10
#define WIDEST 50

#define COPY_BYTES (64 << 10)

/* What encode() makes of a value.  Text follows it. */
typedef struct encoded_cell
{
    double number;
    uint32_t length; /* of the value as the server wrote it */
    uint32_t written_as;
} encoded_cell;

typedef struct column_notes
{
    uint64_t texts;
    size_t width;
} column_notes;

typedef struct workbook_writer
{
    const haul_setup *setup;
    int file; /* the temporary file that the library makes the archive in */
    lxw_workbook *book;
    lxw_worksheet *sheet;
    lxw_format *formats[HAUL_WRITTEN_COUNT];
    haul_buffer text;
    uint32_t rows; /* the header included */
    uint64_t cells, most_bytes, blank_rows;
    column_notes columns[];
} workbook_writer;

static bool
check_library(lxw_error result, haul_error *error)
{
    return result == LXW_NO_ERROR ||
           haul_fail(error, HAUL_ERROR_IO, "could not write the workbook: %s",
                     lxw_strerror(result));
}

/* ---- Cells ---- */

/* The length of a text in UTF-16, by which a cell is limited. */
static size_t
count_units(haul_cell text)
{
    size_t units = 0;

    for (const char *at = text.data; at < text.data + text.length; at++)
        units += !haul_utf8_is_continuation(*at) + ((unsigned char) *at >= 0xF0);
    return units;
}

/*
 * Puts a text in `out` as the library must be given it.  The library escapes control characters as
 * _x001F_, but neither text that looks like such an escape nor U+FFFE and U+FFFF.
 */
static void
prepare_text(haul_cell text, haul_buffer *out)
{
    const char *end = text.data + text.length;
    const char *plain = text.data;

    out->length = 0;
    for (const char *at = plain; at < end; at++)
    {
        bool is_no_character = at[0] == '\xEF' && at[1] == '\xBF' && (at[2] & 0xFE) == 0xBE;

        /* The escape of the character after "_x0041" would supply the last underscore. */
        if (!is_no_character && (*at != '_' || end - at < 7 || at[1] != 'x' ||
                                 (at[6] != '_' && at[6] != '\xEF' && (at[6] & 0xFF) >= ' ')))
            continue;
        haul_put(out, plain, (size_t) (at - plain));
        haul_putf(out, "_x%04X_", is_no_character ? 0xFFFE + (at[2] & 1) : '_');
        plain = at + (is_no_character ? 3 : 1);
    }
    haul_put(out, plain, (size_t) (end - plain));
}

/* The library drops an empty text, which would then be NULL.  So a cell is made, and emptied. */
static lxw_error
write_empty_text(workbook_writer *self, lxw_col_t column, lxw_format *format)
{
    lxw_error result = worksheet_write_string(self->sheet, self->rows, column, "-", format);

    if (result == LXW_NO_ERROR)
        *(char *) self->sheet->array[column]->u.string = '\0';
    return result;
}

static bool
write_text(workbook_writer *self, size_t column, haul_cell text, lxw_format *format,
           haul_error *error)
{
    const char *name = self->setup->columns[column].name;
    lxw_error result = LXW_ERROR_MAX_STRING_LENGTH_EXCEEDED;

    if (self->setup->host->valid_utf8(text.data, text.length) < text.length)
        return haul_fail(error, HAUL_ERROR_DATA, "row %u, column \"%s\": the text is not UTF-8",
                         self->rows + 1, name);
    if (text.length == 0)
        result = write_empty_text(self, (lxw_col_t) column, format);
    else if (text.length <= LONGEST_TEXT || count_units(text) <= LONGEST_TEXT)
    {
        prepare_text(text, &self->text);
        result = worksheet_write_string(self->sheet, self->rows, (lxw_col_t) column,
                                        self->text.data, format);
    }
    self->most_bytes += (uint64_t) text.length * XML_PER_TEXT_BYTE;
    if (result == LXW_ERROR_MAX_STRING_LENGTH_EXCEEDED)
        return haul_fail_row(error, "Shorten it in a --query, or choose another format.",
                             "row %u, column \"%s\": the text is longer than the %d characters "
                             "that a cell holds",
                             self->rows + 1, name, LONGEST_TEXT);
    return check_library(result, error);
}

/* The format for a kind of number, which is made when it is first needed. */
static lxw_format *
format_for(workbook_writer *self, haul_written_as kind)
{
    static const char *const codes[] = {[HAUL_WRITTEN_FLOAT] = "General",
                                        [HAUL_WRITTEN_DATE] = "yyyy-mm-dd",
                                        [HAUL_WRITTEN_TIME] = "hh:mm:ss",
                                        [HAUL_WRITTEN_TIME_MILLIS] = "hh:mm:ss.000",
                                        [HAUL_WRITTEN_TIMESTAMP] = "yyyy-mm-dd hh:mm:ss",
                                        [HAUL_WRITTEN_TIMESTAMP_MILLIS] = "yyyy-mm-dd hh:mm:ss.000",
                                        [HAUL_WRITTEN_DECIMAL] = "0"};
    char decimals[sizeof("0.") + HAUL_MOST_SHOWN_PLACES];

    if (self->formats[kind] != NULL)
        return self->formats[kind];
    if (kind > HAUL_WRITTEN_DECIMAL)
        (void) snprintf(decimals, sizeof(decimals), "0.%0*d", (int) kind - HAUL_WRITTEN_DECIMAL, 0);
    self->formats[kind] = haul_need(workbook_add_format(self->book));
    format_set_num_format(self->formats[kind],
                          kind > HAUL_WRITTEN_DECIMAL ? decimals : codes[kind]);
    return self->formats[kind];
}

/* Writes a cell that is not NULL. */
static bool
write_cell(workbook_writer *self, size_t column, const encoded_cell *cell, const char *text,
           haul_error *error)
{
    column_notes *notes = &self->columns[column];
    lxw_col_t place = (lxw_col_t) column;

    /* A number or a date in too narrow a column is shown as ####. */
    notes->width = haul_max(notes->width, cell->length);
    notes->texts += cell->written_as == HAUL_WRITTEN_TEXT;
    self->cells++;
    if (cell->written_as == HAUL_WRITTEN_TEXT)
        return write_text(self, column, (haul_cell){.data = text, .length = cell->length}, NULL,
                          error);
    return check_library(
        cell->written_as == HAUL_WRITTEN_BOOLEAN
            ? worksheet_write_boolean(self->sheet, self->rows, place, cell->number != 0, NULL)
            : worksheet_write_number(self->sheet, self->rows, place, cell->number,
                                     format_for(self, cell->written_as)),
        error);
}

/* ---- The writer ---- */

static void
writer_close(void *state)
{
    workbook_writer *self = state;

    lxw_workbook_free(self->book);
    (void) close(self->file);
    haul_buffer_free(&self->text);
    free(self);
}

static void *
writer_open(const haul_setup *setup, haul_error *error)
{
    const char *name = haul_option_value(setup, "sheet", "Sheet1");
    lxw_workbook_options options = {.constant_memory = true, .tmpdir = getenv("TMPDIR")};
    int file = haul_scratch_file();
    workbook_writer *self =
        haul_alloc(1, sizeof(*self) + setup->column_count * sizeof(column_notes));
    char path[32];

    *self = (workbook_writer){setup, file};
    (void) snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    self->book = haul_need(workbook_new_opt(path, &options));
    if (*name == '\0' || workbook_validate_sheet_name(self->book, name) != LXW_NO_ERROR)
        haul_fail(
            error, HAUL_ERROR_OPTION,
            "a sheet's name has 1 to 31 characters, none of []:*?/\\, and no ' at either end");
    else if ((self->sheet = workbook_add_worksheet(self->book, name)) == NULL)
        haul_fail(error, HAUL_ERROR_IO, "could not create a temporary file for the sheet");
    else
        return self;
    writer_close(self);
    return NULL;
}

static bool
writer_begin(void *state, haul_stream *output, haul_error *error)
{
    workbook_writer *self = state;
    lxw_format *bold;

    if (haul_find_option(self->setup, "header") == NULL)
        return true;
    bold = haul_need(workbook_add_format(self->book));
    format_set_bold(bold);
    for (size_t i = 0; i < self->setup->column_count; i++, self->cells++)
    {
        haul_buffer name = {0};
        bool done;

        /* The copy has the padding that a cell needs. */
        haul_putf(&name, "%s", self->setup->columns[i].name);
        self->columns[i].width = name.length;
        done = write_text(self, i, (haul_cell){.data = name.data, .length = (uint32_t) name.length},
                          bold, error);
        haul_buffer_free(&name);
        if (!done)
            return false;
    }
    worksheet_freeze_panes(self->sheet, ++self->rows, 0);
    return true;
}

static bool
writer_encode(const void *state, haul_batch *batch, haul_buffer *out, haul_error *error)
{
    const haul_setup *setup = ((const workbook_writer *) state)->setup;

    for (size_t row = 0; row < batch->rows; row++)
    {
        for (size_t column = 0; column < setup->column_count; column++)
        {
            haul_cell value = batch->cells[column][row];
            encoded_cell cell = {.length = value.length};

            cell.written_as = haul_choose_cell(setup->columns[column].type, value, &cell.number);
            if (!haul_buffer_append(out, &cell, sizeof(cell)) ||
                (cell.written_as == HAUL_WRITTEN_TEXT &&
                 !haul_buffer_append(out, value.data, value.length)))
                return haul_fail_memory(error);
        }
        batch->row_end[row] = (uint32_t) out->length;
    }
    return true;
}

static bool
writer_emit(void *state, const char *data, size_t length, haul_stream *output, haul_error *error)
{
    workbook_writer *self = state;

    for (const char *end = data + length; data < end; self->rows++)
    {
        uint64_t cells_before = self->cells;
        bool is_blank = true;

        if (self->rows == LXW_ROW_MAX)
            return haul_fail_row(error,
                                 "Write several workbooks with --split-size or --partition-by, or "
                                 "choose another format.",
                                 "there are more rows than the %d that a sheet holds", LXW_ROW_MAX);
        for (size_t column = 0; column < self->setup->column_count; column++)
        {
            encoded_cell cell;

            memcpy(&cell, data, sizeof(cell));
            data += sizeof(cell);
            if (cell.written_as != HAUL_WRITTEN_NULL &&
                !write_cell(self, column, &cell, data, error))
                return false;
            data += cell.written_as == HAUL_WRITTEN_TEXT ? cell.length : 0;
            is_blank &= cell.written_as == HAUL_WRITTEN_NULL || cell.length == 0;
        }
        self->blank_rows += is_blank;
        if (self->cells > cells_before)
            continue;

        /* A blank cell with a format keeps a row of NULLs in the sheet, even at its end. */
        self->cells++;
        if (!check_library(worksheet_write_blank(self->sheet, self->rows, 0,
                                                 format_for(self, HAUL_WRITTEN_FLOAT)),
                           error))
            return false;
    }
    return true;
}

/* ---- The end ---- */

typedef struct cell_counter
{
    haul_part part;
    uint64_t cells;
} cell_counter;

static void
count_cell(haul_part *part, const char *name, const char **attributes)
{
    ((cell_counter *) part)->cells += strcmp(name, "c") == 0;
}

/* Checks that the archive's parts are whole, and that its sheet has every cell. */
static bool
read_back(const workbook_writer *self, uint64_t size, haul_error *error)
{
    static const char *const parts[] = {
        "[Content_Types].xml", "_rels/.rels",   "xl/_rels/workbook.xml.rels",
        "xl/workbook.xml",     "xl/styles.xml", SHEET_PART};
    const haul_package package = {self->file, size, UINT64_MAX};
    cell_counter counter;
    bool done = true;

    for (size_t i = 0; done && i < haul_lengthof(parts); i++)
    {
        counter = (cell_counter){{count_cell}};
        done = haul_part_read(&counter.part, &package, parts[i], error);
    }
    return (done && counter.cells == self->cells) ||
           haul_fail(
               error, HAUL_ERROR_IO,
               "could not write the whole workbook to temporary files; their disk may be full");
}

static void
tell_of_cells(const workbook_writer *self)
{
    for (size_t i = 0; i < self->setup->column_count; i++)
    {
        const haul_column *column = &self->setup->columns[i];
        uint64_t texts = self->columns[i].texts;

        if (texts > 0 && haul_reason_for_text(column->type) != NULL)
            haul_notice("column \"%s\": %" PRIu64 " value%s written as text, since %s",
                        column->name, texts, texts == 1 ? " is" : "s are",
                        haul_reason_for_text(column->type));
    }
    if (self->blank_rows > 0)
        haul_warning(
            "rows of NULLs or empty text are blank in the sheet, so a load leaves them out\n"
            "hint: Load the workbook with --blank-rows keep.");
}

static bool
writer_finish(void *state, haul_stream *output, haul_error *error)
{
    workbook_writer *self = state;
    lxw_workbook *book = self->book;
    char block[COPY_BYTES];
    off_t size;

    for (size_t i = 0; i < self->setup->column_count; i++)
    {
        size_t width = haul_min(haul_max(self->columns[i].width + 2, NARROWEST), WIDEST);

        (void) worksheet_set_column(self->sheet, (lxw_col_t) i, (lxw_col_t) i, (double) width,
                                    NULL);
    }

    /* Some programs cannot read Zip64, so it is used only if it may be needed. */
    book->options.use_zip64 = self->most_bytes + self->cells * CELL_XML_BYTES > UINT32_MAX;
    self->book = NULL; /* closing frees it */
    if (!check_library(workbook_close(book), error))
        return false;
    size = lseek(self->file, 0, SEEK_END);
    if (!read_back(self, (uint64_t) size, error))
        return false;
    for (off_t at = 0, got; at < size; at += got)
    {
        if ((got = pread(self->file, block, sizeof(block), at)) <= 0)
        {
            *error = (haul_error){HAUL_ERROR_IO, errno, "could not read a temporary file"};
            return false;
        }
        if (!output->write(output, block, (size_t) got, error))
            return false;
    }
    tell_of_cells(self);
    return true;
}

static const haul_writer writer = {writer_open, writer_begin,  writer_encode,
                                   writer_emit, writer_finish, writer_close};

const haul_format haul_workbook_format = {.version = HAUL_FORMAT_VERSION,
                                          .name = "xlsx",
                                          .description = "an Excel workbook",
                                          .flags = HAUL_FORMAT_UTF8,
                                          .write_options =
                                              (const char *const[]){"header", "sheet", NULL},
                                          .suffixes = (const char *const[]){".xlsx", NULL},
                                          .writer = &writer};
