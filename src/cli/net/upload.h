/*
 * upload.h: writes an object to S3, which appears only when it is published.
 */
#ifndef HAUL_NET_UPLOAD_H
#define HAUL_NET_UPLOAD_H

#include "cli/common/atomic_file.h"

/* Returns an atomic file for an s3:// name, or throws.  Nothing is sent yet. */
haul_atomic_file *haul_upload_open(const char *name);

#define HAUL_MOST_PARTS 10000

/*
 * The size of the part of that number, from 1.  It starts at 8 MB and doubles every 1,000 parts, so
 * the parts that S3 allows hold 8 TB, and none reaches its limit of 5 GB.
 */
static inline uint64_t
haul_part_bytes(unsigned number)
{
    return (uint64_t) (8 << 20) << (number - 1) / 1000;
}

#endif
