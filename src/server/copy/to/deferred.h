/*
 * deferred.h: has the server print the values that the core cannot.
 */
#ifndef HAUL_SERVER_COPY_TO_DEFERRED_H
#define HAUL_SERVER_COPY_TO_DEFERRED_H

#include "server/copy/to/printer.h"

/*
 * Makes the batch's rows before `end` ready, by having the server print what is left in them, in
 * row order.  Only the columns marked unfinished are looked at.  Some of the rows may get written.
 */
void haul_printer_complete(haul_printer *printer, size_t end, const bool *unfinished);

/* Has the server print a value into a cell, which lasts as long as the arena's contents. */
void haul_printer_defer(haul_printer *printer, size_t column, Datum value, haul_cell *cell,
                        haul_arena *arena);

/* Copies bytes into the arena, where they have their padding, and points the cell at them. */
void haul_printer_keep(haul_printer *printer, haul_cell *cell, const char *data, size_t length,
                       haul_arena *arena);

#endif
