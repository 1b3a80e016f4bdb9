/*
 * sheet_events.c: turns the events of a sheet's XML into lines of CSV.
 *
 * A sheet stores only the rows and cells that are in use, and may leave out their addresses.  Its
 * stated dimensions are often wrong, and are ignored.  A few bytes can stand for a million blank
 * rows or a long shared string, so the parser is paused whenever enough text is waiting.
 */
#include "cli/input/workbook/sheet_reader.h"
#include "cli/input/workbook/sheet_text.h"
#include "support/digits.h"

/* docs/workbooks.md states these limits.  LibreOffice's largest sheets have so many rows. */
#define MOST_ROWS (1 << 24)
#define LONGEST_ROW ((size_t) 16 << 20)

static const struct
{
    const char *name;
    cell_kind kind;
} cell_kinds[] = {{"n", CELL_NUMBER}, {"s", CELL_SHARED},  {"inlineStr", CELL_TEXT},
                  {"str", CELL_TEXT}, {"b", CELL_BOOLEAN}, {"e", CELL_ERROR},
                  {"d", CELL_DATE}};

/* ---- Addresses ---- */

/* Reads an address such as AB12.  The row is 0 if only the column is given. */
static bool
read_address(const char *text, size_t length, uint32_t *column, uint32_t *row)
{
    size_t letters = 0;

    *column = *row = 0;
    for (; letters < haul_min(length, 3) && (unsigned) (text[letters] | 0x20) - 'a' < 26; letters++)
        *column = *column * 26 + (text[letters] & 0x1F);
    (*column)--;
    return letters > 0 &&
           (letters == length || haul_read_index(text + letters, length - letters, row));
}

/* Fails the sheet for something that is wrong with the current cell. */
static void
fail_cell(sheet_reader *self, const char *fault)
{
    char letters[8] = {0};
    char *first = letters + sizeof(letters) - 1;

    for (uint32_t left = self->column + 1; left > 0; left = (left - 1) / 26)
        *--first = (char) ('A' + (left - 1) % 26);
    haul_part_fail(&self->part, "cell %s%u %s", first, self->row, fault);
}

static void
set_row(sheet_reader *self, uint32_t row, uint32_t before)
{
    if (row > MOST_ROWS)
        haul_part_fail(&self->part, "the sheet has more than the limit of %d rows", MOST_ROWS);
    else if (row <= before)
        haul_part_fail(&self->part, "the sheet has row %u after row %u", row, before);
    self->row = row;
}

/* ---- Cells ---- */

static void
start_cell(sheet_reader *self, const char **attributes)
{
    const char *address = "", *style = "0", *kind = "n";
    uint32_t row = 0;
    size_t i = 0;

    /* This runs for every cell, so the three attributes are found in one pass. */
    for (; *attributes != NULL; attributes += 2)
    {
        const char *name = haul_attribute_name(*attributes);

        if (name[0] >= 'r' && name[0] <= 't' && name[1] == '\0' && attributes[1][0] != '\0')
            *(name[0] == 'r' ? &address : name[0] == 's' ? &style : &kind) = attributes[1];
    }
    self->column = self->next_column;
    if (*address != '\0' && !read_address(address, strlen(address), &self->column, &row))
        haul_part_fail(&self->part, "\"%s\" is not the address of a cell",
                       haul_excerpt_of(address, strlen(address)).text);
    if (row != 0 && !self->row_is_numbered)
        set_row(self, row, self->row - 1);
    self->row_is_numbered |= row != 0;
    while (i < haul_lengthof(cell_kinds) && strcmp(cell_kinds[i].name, kind) != 0)
        i++;

    if (self->column >= MOST_COLUMNS)
        fail_cell(self, "lies beyond a sheet's last column");
    else if (!self->in_row || self->column < self->next_column || (row != 0 && row != self->row))
        fail_cell(self, "is stored out of order");
    else if (i == haul_lengthof(cell_kinds) || !haul_read_index(style, strlen(style), &self->style))
        fail_cell(self, "has an unknown type or style");
    else
        self->kind = cell_kinds[i].kind;
    self->next_column = self->column + 1;
    self->in_cell = true;
    self->has_value = self->has_formula = self->value.is_phonetic = false;
    self->value.text.length = self->formula.length = 0;
}

static void
put_commas(sheet_reader *self, haul_buffer *buffer, size_t count)
{
    static const char commas[] = ",,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,";

    for (size_t step; count > 0; count -= step)
        haul_part_put(&self->part, buffer, commas, step = haul_min(count, sizeof(commas) - 1));
}

/* Begins the current cell's field, and returns where its text goes; or NULL if it is left out. */
static haul_buffer *
begin_field(sheet_reader *self, bool is_empty)
{
    haul_column_span columns = self->sheet.columns;
    bool in_title = self->row < self->sheet.first_row;

    self->row_is_filled |= !is_empty;
    if (!is_empty && !in_title)
        self->filled = (haul_column_span){haul_min(self->filled.first, self->column),
                                          haul_max(self->filled.end, self->column + 1)};
    if ((self->column < columns.first || self->column >= columns.end) && (is_empty || in_title))
        return NULL;
    if (self->line.length + self->strays.length > LONGEST_ROW)
    {
        haul_part_fail(&self->part, "row %u has more text than the limit of %zu MB", self->row,
                       LONGEST_ROW >> 20);
        return NULL;
    }
    if (self->column < columns.first)
    {
        put_commas(self, &self->strays, 1);
        return &self->strays;
    }
    put_commas(self, &self->line, self->column - self->line_column);
    self->line_column = self->column;
    return &self->line;
}

static void
put_text(sheet_reader *self, haul_cell text, bool is_formula)
{
    haul_buffer *field = begin_field(self, text.length == 0 && !is_formula);

    if (field != NULL && !haul_sheet_put_text(field, text, is_formula))
        haul_part_fail_with(&self->part, &(haul_error){HAUL_ERROR_MEMORY, 0, "out of memory"});
}

/* Puts a value that is no text, and that has no white space around it. */
static void
put_typed(sheet_reader *self, haul_cell stored)
{
    static const haul_number_format general;
    const haul_book *book = self->sheet.book;
    const haul_number_format *format =
        self->style < book->format_count ? &book->formats[self->style] : &general;
    char shown[HAUL_SHOWN_BYTES];
    size_t length = 0;
    haul_buffer *field;

    if (self->kind == CELL_NUMBER)
        length = haul_show_number(stored, format, book->date_system, shown);
    else if (self->kind == CELL_DATE)
        length = haul_show_iso_date(stored, format, shown);
    else if (self->kind == CELL_BOOLEAN && stored.length == 1 && strchr("01", stored.data[0]))
        length = (size_t) (stpcpy(shown, stored.data[0] == '1' ? "TRUE" : "FALSE") - shown);

    /* What is left, such as #N/A or a careless writer's NaN, is judged as text in CSV is. */
    if (length == 0)
        put_text(self, stored, /* is_formula = */ false);
    else if ((field = begin_field(self, /* is_empty = */ false)) != NULL)
        haul_part_put(&self->part, field, shown, length);
}

static bool
find_shared(sheet_reader *self, uint32_t index, haul_cell *text, haul_error *error)
{
    const char *part = self->sheet.book->strings_part;

    if (self->strings == NULL && part != NULL &&
        (self->strings = haul_shared_strings_open(&self->sheet.package, part, error)) == NULL)
        return false;
    return haul_shared_string(self->strings, index, text, error);
}

static void
put_shared(sheet_reader *self, haul_cell stored)
{
    uint32_t index;
    haul_cell text;
    haul_error error;

    if (!haul_read_index(stored.data, stored.length, &index))
        fail_cell(self, "does not name a shared string");
    else if (self->sheet.skips_strings)
        put_text(self, stored, /* is_formula = */ false);
    else if (find_shared(self, index, &text, &error))
        put_text(self, text, /* is_formula = */ false);
    else
        haul_part_fail_with(&self->part, &error);
}

static haul_cell
cell_of(const haul_buffer *text)
{
    return (haul_cell){.data = text->length > 0 ? text->data : "",
                       .length = (uint32_t) text->length};
}

static void
end_cell(sheet_reader *self)
{
    haul_cell stored = cell_of(&self->value.text);
    bool is_placeholder;

    self->in_cell = false;
    if (self->kind != CELL_TEXT)
    {
        for (; stored.length > 0 && (unsigned char) stored.data[0] <= ' '; stored.length--)
            stored.data++;
        while (stored.length > 0 && (unsigned char) stored.data[stored.length - 1] <= ' ')
            stored.length--;
        self->has_value = stored.length > 0;
    }

    /* Libraries that cannot calculate store no result, or store 0 and ask for a calculation. */
    is_placeholder = self->sheet.book->awaits_calculation && self->kind == CELL_NUMBER &&
                     stored.length == 1 && stored.data[0] == '0';
    if (self->has_formula && (!self->has_value || is_placeholder))
        put_text(self, cell_of(&self->formula), /* is_formula = */ true);
    else if (self->has_value && self->kind == CELL_TEXT)
        put_text(self, stored, /* is_formula = */ false);
    else if (self->has_value && self->kind == CELL_SHARED)
        put_shared(self, stored);
    else if (self->has_value)
        put_typed(self, stored);
}

/* ---- Rows ---- */

static void
start_row(sheet_reader *self, const char **attributes)
{
    const char *number = haul_attribute(attributes, "r");
    uint32_t row = self->row + 1;

    self->row_is_numbered = *number != '\0';
    if (self->in_row || (self->row_is_numbered && !haul_read_index(number, strlen(number), &row)))
        haul_part_fail(&self->part, "the row after row %u is damaged", self->row);
    set_row(self, row, self->row);
    self->in_row = true;
    self->row_is_hidden = haul_is_xml_true(haul_attribute(attributes, "hidden"));
    self->row_is_filled = false;
    self->next_column = 0;
    self->line_column = self->sheet.columns.first;
    self->line.length = self->strays.length = 0;
}

void
haul_sheet_release_line(sheet_reader *self)
{
    for (; self->lines + 1 < self->row; self->lines++)
    {
        if (self->ready.length >= BLOCK_BYTES)
            return;
        put_commas(self, &self->ready, self->sheet.columns.end - self->sheet.columns.first - 1);
        haul_part_put(&self->part, &self->ready, "\n", 1);
    }
    haul_part_put(&self->part, &self->ready, self->line.data, self->line.length);
    self->lines++;
    self->line_is_waiting = false;
}

static void
end_row(sheet_reader *self)
{
    uint32_t last = self->sheet.columns.end - 1;

    self->in_row = false;
    if (!self->row_is_filled && !self->sheet.keeps_blank_rows)
        return;
    if (self->row_is_filled && self->row >= self->sheet.first_row)
    {
        self->filled_rows++;
        self->looks.hidden_rows += self->row_is_hidden;
    }
    put_commas(self, &self->line, last - haul_min(self->line_column, last));
    haul_part_put(&self->part, &self->line, self->strays.data, self->strays.length);
    haul_part_put(&self->part, &self->line, "\n", 1);
    self->line_is_waiting = true;
    haul_sheet_release_line(self);
    if (self->ready.length >= BLOCK_BYTES)
        haul_part_pause(&self->part);
}

/* Counts a range of merged cells that spans rows below the header. */
static void
note_merge(sheet_reader *self, const char *range)
{
    const char *colon = strchr(range, ':');
    uint32_t column, top, bottom;

    if (colon != NULL && read_address(range, (size_t) (colon - range), &column, &top) &&
        read_address(colon + 1, strlen(colon + 1), &column, &bottom) && bottom > top &&
        bottom > self->sheet.first_row && self->looks.merges++ == 0)
        self->looks.first_merge = haul_excerpt_of(range, strlen(range));
}

/* ---- Events ---- */

static bool
is_letter(const char *name, char letter)
{
    return name[0] == letter && name[1] == '\0';
}

void
haul_sheet_start_element(haul_part *part, const char *name, const char **attributes)
{
    sheet_reader *self = (sheet_reader *) part;

    if (self->in_cell && is_letter(name, 'f'))
    {
        self->has_formula = true;
        part->text = &self->formula;
    }
    else if (self->in_cell && (is_letter(name, 'v') || strcmp(name, "is") == 0))
    {
        /* If a cell has both, the later counts. */
        self->has_value = true;
        self->value.text.length = self->value.run_start = 0;
        self->kind = name[0] == 'i' ? CELL_TEXT : self->kind;
        part->text = name[0] == 'v' ? &self->value.text : NULL;
    }
    else if (self->in_data && is_letter(name, 'c'))
        start_cell(self, attributes);
    else if (self->in_cell)
        haul_rich_text_start(&self->value, part, name);
    else if (self->in_data && strcmp(name, "row") == 0)
        start_row(self, attributes);
    else if (part->depth == 2 && strcmp(name, "sheetData") == 0)
        self->has_data = self->in_data = true;
    else if (strcmp(name, "mergeCell") == 0)
        note_merge(self, haul_attribute(attributes, "ref"));
}

void
haul_sheet_end_element(haul_part *part, const char *name)
{
    sheet_reader *self = (sheet_reader *) part;

    if (self->in_cell && is_letter(name, 'c'))
        end_cell(self);
    else if (self->in_cell)
        haul_rich_text_end(&self->value, part, name);
    else if (self->in_row && strcmp(name, "row") == 0)
        end_row(self);
    else if (part->depth == 2)
        self->in_data = false;
}
