/*
 * zip.h: zip archives.
 */
#ifndef HAUL_ARCHIVE_ZIP_H
#define HAUL_ARCHIVE_ZIP_H

#include "cli/input/archive/listing.h"

/* Whether a file starts as a zip does.  Throws if it is unreadable. */
bool haul_is_zip(haul_location *file, const char *name);

/* Adds the members to the listing, or throws.  Their data is not read. */
void haul_zip_list(haul_file_archive *archive, haul_location *file);

/* Spools a packed member, and perhaps others, if it is too small to be read in place; or throws. */
void haul_zip_prepare(haul_file_archive *archive, haul_member *member, haul_location *file);

/* Opens a library, whose `file` is set, anew at the start of a member's data.  Does not throw. */
bool haul_zip_seek(haul_library *library, const haul_member *member);

#endif
