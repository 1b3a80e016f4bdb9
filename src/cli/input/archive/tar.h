/*
 * tar.h: tar archives, plain or compressed.
 */
#ifndef HAUL_ARCHIVE_TAR_H
#define HAUL_ARCHIVE_TAR_H

#include "cli/input/archive/listing.h"

/*
 * Whether a file starts with a tar's header, under any compression.  Throws if it is unreadable, or
 * is named as an archive and is neither a tar nor text.
 */
bool haul_is_tar(haul_location *file, const char *name);

/* Adds the members to the listing, or throws.  A compressed tar is read whole, and spooled. */
void haul_tar_list(haul_file_archive *archive, haul_location *file);

#endif
