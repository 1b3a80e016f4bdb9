/*
 * builtin.h: PostgreSQL's three formats.  They use the public header and nothing else of pg_haul's.
 *
 * Text and CSV take COPY's options under COPY's names, already checked by the server or the
 * command: delimiter, null, header ("true" or "false"), default, quote, escape, force_quote,
 * force_null and force_not_null.  With end_marker, a CSV line of just \. ends the data.
 */
#ifndef HAUL_BUILTIN_H
#define HAUL_BUILTIN_H

#include "pg_haul/format.h"

extern const haul_reader haul_text_reader, haul_csv_reader, haul_binary_reader;
extern const haul_writer haul_text_writer, haul_csv_writer, haul_binary_writer;
extern const haul_format haul_text_format, haul_csv_format, haul_binary_format;

#endif
