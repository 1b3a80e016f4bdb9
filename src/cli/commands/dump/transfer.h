/*
 * transfer.h: moves a dump's rows from its connections to its files.
 *
 *     export.c ---> transfer.c ---> encoder.c ---> parts.c ---> file_writer.c ---> the file
 *     (a COPY on    (cuts chunks)   (helpers, if   (chooses     (disambiguate.c,
 *     each                          the server     the file)    recode.c and
 *     connection)                   cannot)                     compression)
 *
 * command.c reads the options, and calls the steps in their order.  The main thread reads all the
 * connections and writes the file; helper threads only encode and compress, and chunks keep their
 * order.  The format's writer supplies what comes before and after the rows, once for each
 * file.  The chief hazard is a failed dump that passes for a whole one: a file appears only when it
 * is complete (atomic_file.h), and compressed output reads as truncated until then.
 *
 * --partition-by has the server sort the rows (partition.h), and sorted_rows.c then reads the
 * connections.  For a dump of many tables, tables.c takes these steps once for each table, on one
 * thread for each connection; selection.c chooses and locks the tables.  folder.c holds back the
 * files of any dump that has several.
 */
#ifndef HAUL_DUMP_TRANSFER_H
#define HAUL_DUMP_TRANSFER_H

#include "cli/commands/dump/export.h"
#include "cli/commands/dump/layout.h"

/*
 * Writes all the rows of an export, whose columns are settled, to the target.  This opens and
 * closes the encoder.
 */
void haul_transfer(haul_export *export, haul_dump_encoder *encoder, haul_dump_target *target);

#endif
