/*
 * workbook_cell.h: which of the server's values a sheet's cell holds whole, and as what.  Any
 * thread.
 */
#ifndef HAUL_DUMP_WORKBOOK_CELL_H
#define HAUL_DUMP_WORKBOOK_CELL_H

#include "core/base.h"

/* A sheet shows at most so many decimals. */
#define HAUL_MOST_SHOWN_PLACES 30

/* How a cell is written.  Those from HAUL_WRITTEN_FLOAT on are numbers, each with its format. */
typedef enum haul_written_as
{
    HAUL_WRITTEN_NULL,
    HAUL_WRITTEN_TEXT,
    HAUL_WRITTEN_BOOLEAN,
    HAUL_WRITTEN_FLOAT,
    HAUL_WRITTEN_DATE,
    HAUL_WRITTEN_TIME,
    HAUL_WRITTEN_TIME_MILLIS,
    HAUL_WRITTEN_TIMESTAMP,
    HAUL_WRITTEN_TIMESTAMP_MILLIS,
    HAUL_WRITTEN_DECIMAL, /* plus its number of decimals */
    HAUL_WRITTEN_COUNT = HAUL_WRITTEN_DECIMAL + HAUL_MOST_SHOWN_PLACES + 1
} haul_written_as;

/* Judges a value in the server's text.  Sets *number, unless the answer is text or NULL. */
haul_written_as haul_choose_cell(haul_type type, haul_cell value, double *number);

/* Why a value of a type that users expect to calculate with may be text; NULL for other types. */
const char *haul_reason_for_text(haul_type type);

#endif
