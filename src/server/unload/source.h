/*
 * source.h: the two ways that rows reach the printer.
 */
#ifndef HAUL_UNLOAD_SOURCE_H
#define HAUL_UNLOAD_SOURCE_H

#include "access/relscan.h"
#include "executor/execdesc.h"

#include "server/unload/printer.h"

/* Writes all that a scan of a heap finds, a page at a time and with helper threads. */
bool haul_scan_has_pages(TableScanDesc scan);
void haul_unload_pages(haul_printer *printer, TableScanDesc scan);

/* Writes all that a scan finds, a slot at a time. */
void haul_unload_scan(haul_printer *printer, TableScanDesc scan);

/*
 * A receiver to start a query with, and the call that runs that query and writes its rows.  A
 * silent query sends no notice between them.
 */
DestReceiver *haul_receiver_create(void);
void haul_unload_query(haul_printer *printer, QueryDesc *query, bool silent);

#endif
