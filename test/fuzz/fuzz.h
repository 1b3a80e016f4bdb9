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

/*
 * Reads the input with a reader that has cut(): in one piece, a row at a time, on the scalar
 * kernel; and then in small chunks and larger batches on every kernel.  Up to the first bad row,
 * all must find the same.  The setup's host is filled in here.
 */
void fuzz_reader(const haul_reader *reader, haul_setup setup, const uint8_t *data, size_t size);

/* The same for a table of 1 to 4 text columns, named a to d. */
void fuzz_reader_of_text(const haul_reader *reader, size_t columns, const haul_option *options,
                         size_t option_count, const uint8_t *data, size_t size);

#endif
