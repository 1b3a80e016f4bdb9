/*
 * copy_to.h: COPY TO, which prints the rows of a table or query for a file, program or client.
 *
 *   copy_to.c   makes the server's checks, and chooses where the rows come from (rows.h):
 *     pages.c     a heap, whose pages are copied into jobs that any thread prints
 *     slots.c     a query (query.c) or any other table, printed on the main thread
 *   printer.c   has the format encode the printed rows, and writes them in order
 *   deferred.c  has the server print the values that the core cannot; recode.c converts those
 *   dest.c      the file, program or client, and compression
 *
 * To print a value is to turn it into the form that the format wants, usually text.
 *
 * The hazard is an error in mid-statement.  Stock COPY has by then written all the rows before it,
 * so the rows that wait are written before the error is raised: see haul_printer_run().
 */
#ifndef HAUL_SERVER_COPY_TO_COPY_TO_H
#define HAUL_SERVER_COPY_TO_COPY_TO_H

#include "server/copy/statement.h"

/* Runs the statement and returns HAUL_SERVED, or does nothing visible and says why. */
haul_reason haul_copy_to(haul_copy_statement *statement);

#endif
