/*
 * copy.h: temporary copies of the files that a server cannot be relied on to send twice, or in
 * parts.  Any thread may call these functions, which set errno or word the cause if they fail.
 */
#ifndef HAUL_NET_COPY_H
#define HAUL_NET_COPY_H

#include "cli/net/remote_file.h"

/*
 * Copies a file whose size or version the server does not tell, and sets its size.  If is_started,
 * `http` has a response with all of the file, of which nothing has been read.
 */
bool haul_copy_unpinned(haul_remote_file *file, haul_http *http, bool is_started);

/* Copies the known version of a file. */
bool haul_copy_pinned(haul_remote_file *file, haul_http *http);

/* Reads a copied file as pread() does.  The range must lie within the file. */
ssize_t haul_copy_read_at(const haul_remote_file *file, char *data, size_t size, uint64_t offset);

#endif
