/*
 * fuzz.h: what the fuzz targets share.
 *
 * A target is a file fuzz_NAME.c that defines LLVMFuzzerTestOneInput().  It is linked with the
 * core, the plug-ins and the command, as far as it calls them.  NAME.seeds holds its corpus, an
 * input to a line with Python's escapes.
 */
#ifndef HAUL_FUZZ_H
#define HAUL_FUZZ_H

#include "core/scan/kernel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_CHECK(condition) ((condition) ? (void) 0 : fuzz_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *condition);

/* Takes a byte off the front of the input, to choose an option with; 0 if it is used up. */
uint8_t fuzz_take(const uint8_t **data, size_t *size);

/* A copy from malloc, followed by exactly HAUL_PADDING bytes of filler. */
char *fuzz_padded(const void *data, size_t size, char filler);

/* Takes over memory from malloc, until fuzz_free_kept(). */
void *fuzz_keep(void *memory);
void fuzz_free_kept(void);

/* Splits the input at each | into cells, of which \N is NULL.  Their memory is kept. */
#define FUZZ_MOST_CELLS 40
size_t fuzz_cells(const uint8_t *data, size_t size, haul_cell *cells);

/*
 * Reads the input with a reader that has cut(): in one piece, a row at a time, on the scalar
 * kernel; and then in small chunks and larger batches on every kernel.  Up to the first bad row,
 * all must find the same; after it they must get to the end.  The setup's host is filled in here.
 */
void fuzz_reader(const haul_reader *reader, haul_setup setup, const uint8_t *data, size_t size);

/* Writes the input's cells as rows, on every kernel.  The format must read the same cells back. */
void fuzz_writer(const haul_format *format, haul_setup setup, const uint8_t *data, size_t size);

/* A setup for a table of 1 to 4 text columns, named a to d, until the next call. */
haul_setup fuzz_text_table(size_t columns, const haul_option *options, size_t option_count);

#endif
