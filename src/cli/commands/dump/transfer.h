/*
 * transfer.h: moves a dump's rows from its connections to its file.
 *
 *     export.c ---> transfer.c ---> encoder.c ---> disambiguate.c ---> compression ---> the file
 *     (a COPY on    (cuts chunks)   (helpers, if   (the first chunk     (helpers, if
 *     each                          the server     of text or CSV)      asked for)
 *     connection)                   cannot)
 *
 * command.c reads the options, and calls the steps in their order.  The main thread reads all the
 * connections and writes the file; helper threads only encode and compress, and chunks keep their
 * order.  The format's writer supplies what comes before and after the rows, once for all
 * connections.  The chief hazard is a failed dump that passes for a whole one: a file appears only
 * when it is complete (atomic_file.h), and compressed output reads as truncated until then.
 *
 * For a dump to a folder, tables.c takes these steps once for each table, on one thread for each
 * connection.  selection.c chooses and locks the tables, and folder.c holds their files back.
 */
#ifndef HAUL_DUMP_TRANSFER_H
#define HAUL_DUMP_TRANSFER_H

#include "cli/commands/dump/export.h"
#include "cli/common/atomic_file.h"
#include "cli/common/table_report.h"
#include "core/io/compress.h"

/* A dump's file, and how much has gone into it. */
typedef struct haul_dump_file
{
    haul_atomic_file *output; /* NULL for a file in a folder, which has the next three instead */
    int descriptor;
    const char *path;
    haul_table_figures *figures;

    haul_compression compression;
    uint64_t rows, bytes;
} haul_dump_file;

/*
 * Writes the signature of a compressed file.  Call this before connecting, so that a failure leaves
 * a truncated stream: no bytes at all would pass for no rows.
 */
void haul_transfer_begin(haul_dump_file *file);

/* Writes the rest of the file, once the export has started. */
void haul_transfer(const haul_export *export, haul_dump_encoder *encoder, haul_dump_file *file);

#endif
