/*
 * spool.h: bytes that are appended once and read back in any order.
 */
#ifndef HAUL_ARCHIVE_SPOOL_H
#define HAUL_ARCHIVE_SPOOL_H

#include "cli/input/location.h"

typedef struct haul_byte_spool haul_byte_spool;

haul_byte_spool *haul_byte_spool_create(void);
void haul_byte_spool_free(haul_byte_spool *spool);

/* Opens a range of the spool as a file. */
haul_location *haul_byte_spool_open(haul_byte_spool *spool, uint64_t offset, uint64_t size);

/* The functions below do not throw, and any thread may call them. */

uint64_t haul_byte_spool_size(haul_byte_spool *spool);
bool haul_byte_spool_append(haul_byte_spool *spool, const char *data, size_t length,
                            haul_error *error);

/* As pread(), for at least one byte that has been appended. */
ssize_t haul_byte_spool_read(haul_byte_spool *spool, char *data, size_t size, uint64_t offset);

#endif
