/*
 * binary.h: the layout of COPY's binary format.
 *
 * A file is a signature, 32 bits of flags, and a header extension after its 32-bit length; then
 * rows; then a field count of -1.  A row is a 16-bit field count, and each field a 32-bit length
 * (-1 for NULL) and that many bytes.  Numbers are big-endian.
 */
#ifndef HAUL_BINARY_H
#define HAUL_BINARY_H

#include "support/bytes.h"

#define BINARY_SIGNATURE "PGCOPY\n\377\r\n"
#define BINARY_SIGNATURE_LENGTH sizeof(BINARY_SIGNATURE) /* the NUL is part of it */
#define BINARY_HEADER_LENGTH (BINARY_SIGNATURE_LENGTH + 8)

/* The -1 that stands in place of a field count, and in place of a field's length, unsigned. */
#define BINARY_TRAILER UINT16_MAX
#define BINARY_NULL UINT32_MAX

/* open() for both the reader and the writer, which need no state but the setup. */
static inline void *
binary_open(const haul_setup *setup, haul_error *error)
{
    for (size_t column = 0; column < setup->column_count; column++)
        setup->columns[column].form = HAUL_FORM_BINARY;
    return (void *) setup;
}

/* close() for both.  There is nothing to free. */
static inline void
binary_close(void *state)
{
}

#endif
