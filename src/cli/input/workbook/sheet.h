/*
 * sheet.h: reads a sheet's cells as CSV (sheet_text.h), in which line N is row N.
 */
#ifndef HAUL_WORKBOOK_SHEET_H
#define HAUL_WORKBOOK_SHEET_H

#include "cli/input/input_error.h"
#include "cli/input/workbook/book.h"
#include "core/io/source.h"

/* Columns from `first` to before `end`, counted from 0. */
typedef struct haul_column_span
{
    uint32_t first, end;
} haul_column_span;

/* What a sheet shows otherwise than it is loaded, from its first_row on. */
typedef struct haul_sheet_looks
{
    uint64_t hidden_rows;
    uint64_t merges; /* across rows */
    haul_excerpt first_merge;
} haul_sheet_looks;

/* A sheet, and how it is to be laid out.  Rows are counted from 1. */
typedef struct haul_sheet
{
    haul_package package;
    const haul_book *book;
    const haul_sheet_entry *entry;

    /*
     * Every line has a field for each of these columns.  A value outside them makes its line
     * longer, and so a bad row, unless it is in the title: the rows above `first_row`.
     */
    haul_column_span columns;
    uint32_t first_row;

    bool keeps_blank_rows; /* also those at the end, if the sheet stores them */
    bool skips_strings;    /* a shared string is not looked up, and its number stands for it */
} haul_sheet;

/*
 * Finds the columns that have values in so many filled rows from first_row on.  The span is empty
 * if there is no value.
 */
bool haul_sheet_measure(const haul_sheet *sheet, uint64_t rows, haul_column_span *span,
                        haul_error *error);

/* Opens a source of the sheet's CSV, or throws.  At its end it sets *looks, unless that is NULL. */
haul_source *haul_sheet_open(const haul_sheet *sheet, haul_sheet_looks *looks);

#endif
