/*
 * sheet_reader.h: the state that sheet.c and sheet_events.c share.
 */
#ifndef HAUL_WORKBOOK_SHEET_READER_H
#define HAUL_WORKBOOK_SHEET_READER_H

#include "cli/input/input_error.h"
#include "cli/input/workbook/shared_strings.h"
#include "cli/input/workbook/sheet.h"

#define MOST_COLUMNS 16384

/* The parser is paused once so much text is ready. */
#define BLOCK_BYTES ((size_t) 128 << 10)

/* The kinds of cell, by the attribute t. */
typedef enum cell_kind
{
    CELL_NUMBER,
    CELL_SHARED,
    CELL_TEXT,
    CELL_BOOLEAN,
    CELL_ERROR,
    CELL_DATE
} cell_kind;

typedef struct sheet_reader
{
    haul_part part;
    haul_source source;
    haul_sheet sheet;
    haul_sheet_looks *final_looks; /* or NULL */
    haul_shared_strings *strings;  /* NULL until a cell names one */
    bool has_data, in_data, in_row, in_cell;

    /* The current cell. */
    uint32_t column, next_column, style;
    cell_kind kind;
    bool has_value, has_formula;
    haul_rich_text value;
    haul_buffer formula;

    /* The current row. */
    uint32_t row;
    bool row_is_numbered, row_is_hidden, row_is_filled;
    haul_buffer line;
    uint32_t line_column; /* whose field the line ends with */
    haul_buffer strays;   /* fields for the values to the left of the columns */

    /* What is to be given out: `ready`, then blank lines, and then `line` if that is waiting. */
    haul_buffer ready;
    size_t given;
    uint32_t lines;
    bool line_is_waiting;
    uint64_t bytes;

    /* What has been seen from first_row on. */
    haul_column_span filled;
    uint64_t filled_rows;
    haul_sheet_looks looks;
} sheet_reader;

/* The handlers of the reader's part. */
void haul_sheet_start_element(haul_part *part, const char *name, const char **attributes);
void haul_sheet_end_element(haul_part *part, const char *name);

/* Makes the blank lines before the waiting line ready, as many as fit, and then that line. */
void haul_sheet_release_line(sheet_reader *self);

#endif
