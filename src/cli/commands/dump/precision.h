/*
 * precision.h: a precision and a scale for numeric columns that declare none.
 *
 * Parquet and Arrow have decimals only of fixed scale, so such a column is otherwise a string.
 */
#ifndef HAUL_DUMP_PRECISION_H
#define HAUL_DUMP_PRECISION_H

#include "cli/commands/dump/export.h"

/* Whether a format writes a numeric column as a decimal only if the column has bounds. */
bool haul_format_needs_precision(const haul_format *format);

/*
 * With export->finds_precision, reads the rows once, and changes the type modifiers of the export's
 * columns to suit their values.  Without it, prints a notice about the columns that are strings.
 */
void haul_settle_precision(haul_export *export);

#endif
