/*
 * sheet.c: steps through a sheet's XML, and gives out the lines that sheet_events.c makes of it.
 */
#include "cli/input/workbook/sheet.h"

#include "cli/input/workbook/sheet_reader.h"

#include <inttypes.h>
#include <stdlib.h>

/* docs/workbooks.md states this limit. */
#define TEXT_PER_PART_BYTE 4

/* Replaces the ready text by what follows, which may be nothing yet. */
static bool
advance(sheet_reader *self, haul_error *error)
{
    uint64_t limit = TEXT_PER_PART_BYTE * self->sheet.package.limit;

    self->ready.length = self->given = 0;
    if (self->line_is_waiting)
    {
        /* No handler is running, so there is no step to fail if memory runs out. */
        if (!haul_buffer_reserve(&self->ready, BLOCK_BYTES + MOST_COLUMNS + self->line.length))
            return haul_fail_memory(error);
        haul_sheet_release_line(self);
    }
    else if ((self->part.stream == NULL &&
              !haul_part_open(&self->part, &self->sheet.package, self->sheet.entry->part, error)) ||
             !haul_part_step(&self->part, error))
        return false;
    self->bytes += self->ready.length;
    if (self->bytes > limit)
        return haul_fail(error, HAUL_ERROR_DATA,
                         "the sheet's cells come to more text than the limit of %" PRIu64 " MB",
                         limit >> 20);
    return !self->part.ended || self->has_data ||
           haul_fail(error, HAUL_ERROR_DATA, "the workbook's part %s is not a sheet of cells",
                     self->sheet.entry->part);
}

static sheet_reader *
reader_of(haul_source *source)
{
    return (sheet_reader *) ((char *) source - offsetof(sheet_reader, source));
}

static haul_read_result
sheet_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    sheet_reader *self = reader_of(source);

    while (self->given == self->ready.length)
    {
        if (self->part.ended)
        {
            if (!haul_shared_strings_verify(self->strings, error))
                return HAUL_READ_FAILED;
            if (self->final_looks != NULL)
                *self->final_looks = self->looks;
            return HAUL_READ_END;
        }
        if (!advance(self, error))
            return HAUL_READ_FAILED;
    }
    *got = haul_min(size, self->ready.length - self->given);
    memcpy(data, self->ready.data + self->given, *got);
    self->given += *got;
    return HAUL_READ_DATA;
}

static void
sheet_close(haul_source *source)
{
    sheet_reader *self = reader_of(source);

    haul_part_close(&self->part);
    haul_shared_strings_close(self->strings);
    haul_buffer_free(&self->value.text);
    haul_buffer_free(&self->formula);
    haul_buffer_free(&self->line);
    haul_buffer_free(&self->strays);
    haul_buffer_free(&self->ready);
    free(self);
}

haul_source *
haul_sheet_open(const haul_sheet *sheet, haul_sheet_looks *looks)
{
    sheet_reader *self = haul_alloc(1, sizeof(*self));

    haul_assert(sheet->columns.first < sheet->columns.end);
    *self = (sheet_reader){.part = {haul_sheet_start_element, haul_sheet_end_element},
                           .source = {sheet_read, sheet_close},
                           .sheet = *sheet,
                           .final_looks = looks,
                           .filled.first = MOST_COLUMNS};
    return &self->source;
}

bool
haul_sheet_measure(const haul_sheet *sheet, uint64_t rows, haul_column_span *span,
                   haul_error *error)
{
    haul_sheet narrow = *sheet;
    sheet_reader *self;
    bool done = true;

    narrow.columns = (haul_column_span){0, 1};
    self = reader_of(haul_sheet_open(&narrow, NULL));
    while (done && !self->part.ended && self->filled_rows < rows)
        done = advance(self, error);
    *span = self->filled.end > 0 ? self->filled : (haul_column_span){0};
    sheet_close(&self->source);
    return done;
}
