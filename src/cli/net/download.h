/*
 * download.h: reads the known version of a remote file, at any offset.
 */
#ifndef HAUL_NET_DOWNLOAD_H
#define HAUL_NET_DOWNLOAD_H

#include "cli/net/remote_file.h"

typedef struct haul_download haul_download;

/* Opening sends no request, and closing does not wait. */
haul_download *haul_download_open(haul_remote_file *file);
void haul_download_close(haul_download *self);

/* Reads as pread() does, or fails with a worded cause.  One thread at a time. */
ssize_t haul_download_read_at(haul_download *self, char *data, size_t size, uint64_t offset);

#endif
