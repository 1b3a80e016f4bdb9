/*
 * sheet_text.h: the CSV that a sheet is read as.  Any thread.
 *
 * It differs from other CSV in two ways.  Each row is one line, so that a line's number is the
 * row's: a line end within a cell is an escape, which is undone after parsing.  And text that could
 * be read as a number with a point is quoted, so a bare number is known to have a decimal point.
 */
#ifndef HAUL_WORKBOOK_SHEET_TEXT_H
#define HAUL_WORKBOOK_SHEET_TEXT_H

#include "core/base.h"

/* This byte is followed by n, r or e for LF, CR and itself, or by f before a formula's text. */
#define HAUL_SHEET_ESCAPE '\x1E'

/* Appends a cell's text, or the text of a formula that has no result.  False without memory. */
bool haul_sheet_put_text(haul_buffer *line, haul_cell text, bool is_formula);

/* Undoes the escapes, in place or to room for `length` bytes.  Returns the new length. */
size_t haul_sheet_unescape(char *to, const char *from, size_t length);

/* Whether a cell with its escapes is a formula that has no result. */
bool haul_sheet_is_formula(haul_cell cell);

#endif
