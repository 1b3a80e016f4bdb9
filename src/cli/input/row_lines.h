/*
 * row_lines.h: the line of the input on which each row begins, where rows may share a line.
 *
 * A load tells its rows apart by their lines, but all elements of a JSON array may be on one.  Such
 * rows are numbered from 1 instead, and this map turns a number into a line for a message.  A merge
 * may refuse a row after its input is closed, so a map is shared, and counts its users.
 */
#ifndef HAUL_INPUT_ROW_LINES_H
#define HAUL_INPUT_ROW_LINES_H

#include "core/base.h"

typedef struct haul_row_lines haul_row_lines;

typedef struct haul_row_place
{
    uint64_t line;
    bool is_shared; /* other rows begin on that line too, so the row's number is worth giving */
} haul_row_place;

/* Makes an empty map with one user. */
haul_row_lines *haul_row_lines_create(void);

/* Count one more user, or one less, of a map that may be NULL.  Main thread. */
haul_row_lines *haul_row_lines_share(haul_row_lines *lines);
void haul_row_lines_release(haul_row_lines *lines);

/*
 * Notes the line of the next row, or corrects that of the latest.  Throws if a temporary file
 * cannot be written.  Main thread.
 */
void haul_row_lines_note(haul_row_lines *lines, uint64_t row, uint64_t line);

/*
 * The place of a row.  A row past the latest has the place of the latest.  If the map is NULL,
 * `row` is a line already.  Row 0, which stands for an unknown one, has line 0.  Any thread.
 */
haul_row_place haul_row_lines_find(haul_row_lines *lines, uint64_t row);

#endif
