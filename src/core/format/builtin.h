/*
 * builtin.h: PostgreSQL's own formats; and an overview of format/.
 *
 * A format turns a chunk's bytes into batches of cells, and back.  registry.c finds a format by its
 * name, among the first three or the plug-ins.
 *
 *               reading                                        writing
 *     text      text_read.c, delimited.c, delimited_open.c     text_write.c, join.h
 *     csv       csv_read.c, delimited.c, delimited_open.c      csv_write.c, join.h
 *     binary    binary_read.c                                  binary_write.c
 *     json                                                     json_write.c
 *
 * Text and CSV use the public header and nothing else of pg_haul's, not even src/support.  A test
 * builds the text format as a plug-in, which shows that format.h is enough for a fast format.
 *
 * parse() and encode() run on many threads at once, so a format's state does not change after
 * begin().  A reader must never accept a row that the server would refuse or read differently.  It
 * may refuse too much, since the extension gives every bad row to the server's own parser; the
 * messages here are seen by users of the command.
 *
 * Text and CSV take COPY's options under COPY's names, already checked by the server or the
 * command: delimiter, null, header ("true", "false" or, for reading, a number of lines), default,
 * quote, escape, force_quote, force_null and force_not_null.  With end_marker, a CSV line of just
 * \. ends the data.
 */
#ifndef HAUL_BUILTIN_H
#define HAUL_BUILTIN_H

#include "pg_haul/format.h"

extern const haul_reader haul_text_reader, haul_csv_reader, haul_binary_reader;
extern const haul_writer haul_text_writer, haul_csv_writer, haul_binary_writer;
extern const haul_format haul_text_format, haul_csv_format, haul_binary_format;

/*
 * The output format that came with PostgreSQL 19.  Only the extension offers it, so the registry
 * does not know it.  The host gives all numbers the type HAUL_TYPE_NUMERIC, and HAUL_TYPE_JSON to
 * any column whose cells it fills with JSON.  A date's cell is in ISO style, or is JSON already.
 * With the option force_array every row starts with a comma, and the host blanks the first.
 */
extern const haul_format haul_json_format;

#endif
