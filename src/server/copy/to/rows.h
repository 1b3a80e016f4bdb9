/*
 * rows.h: the two ways that rows reach the printer.
 */
#ifndef HAUL_SERVER_COPY_TO_ROWS_H
#define HAUL_SERVER_COPY_TO_ROWS_H

#include "access/relscan.h"
#include "executor/execdesc.h"

#include "server/copy/to/printer.h"

/* Whether the scan is of a heap, and finds all of a page's visible tuples at once. */
bool haul_scan_has_pages(TableScanDesc scan);

/* Writes all that such a scan finds, a page at a time and with helper threads. */
void haul_print_pages(haul_printer *printer, TableScanDesc scan);

/* Writes all that a scan finds, a slot at a time. */
void haul_print_scan(haul_printer *printer, TableScanDesc scan);

/*
 * A receiver to start a query with, and the call that runs that query and writes its rows.  A
 * silent query sends no notice between them.
 */
DestReceiver *haul_receiver_create(void);
void haul_print_query(haul_printer *printer, QueryDesc *query, bool silent);

#endif
