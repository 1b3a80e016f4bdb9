/*
 * lookup.h: finds out what a URL or an s3:// name stands for, and what a folder in S3 holds.
 *
 * A folder is a prefix of keys that ends in a slash.  Functions that fail set errno or word the
 * cause.
 */
#ifndef HAUL_NET_LOOKUP_H
#define HAUL_NET_LOOKUP_H

#include "cli/net/remote_file.h"

/*
 * Returns the file of that name or, if there is none and may_be_folder is set, the folder; or NULL.
 * A name that is known, or that lies directly in a folder that has been listed, costs no request.
 */
haul_remote_file *haul_remote_find(const char *name, bool may_be_folder);

/*
 * Appends the names of a folder's entries, as haul_location_list() does, and remembers the entries.
 * It always asks the server, and fails with ENOENT if no key has the prefix, unless that is a whole
 * bucket.  A folder's name keeps its slash if it would otherwise be empty, or be a file's too.
 */
bool haul_remote_list(const char *folder, haul_strings *names);

#endif
