/*
 * output.h: files that the command writes, on this machine or in S3.
 *
 * S3 has no folders to create, and cannot rename.  haul_location_list() lists what it holds.
 */
#ifndef HAUL_NET_OUTPUT_H
#define HAUL_NET_OUTPUT_H

#include "cli/common/atomic_file.h"
#include "cli/net/url.h"

/*
 * As haul_atomic_file_open(), but an s3:// name gives an upload, and another URL is refused.  An
 * upload that is not published is aborted, also if a failure or an interrupt ends the process.
 * Syncing an upload ends its writing and frees its buffer; publishing is cheaper without that.
 */
haul_atomic_file *haul_output_open(const char *name);

/* Removes a local file or an object.  Fails through errno; see haul_cause(). */
bool haul_output_remove(const char *name);

#endif
