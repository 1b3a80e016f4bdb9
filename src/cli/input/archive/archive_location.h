/*
 * archive_location.h: the names that lead into an archive.
 *
 * "data.zip" is the archive's own file, "data.zip/" is the folder of its members, and
 * "data.zip/dir/a.csv" is one of those.  An archive is listed when such a name is first used, and
 * stays listed until the command ends.  Any use of such a name may therefore throw.  Main thread.
 */
#ifndef HAUL_ARCHIVE_ARCHIVE_LOCATION_H
#define HAUL_ARCHIVE_ARCHIVE_LOCATION_H

#include "cli/input/location.h"

/* For the names that haul_is_in_archive(). */
extern const haul_location_routine haul_archive_routine;

bool haul_is_in_archive(const char *name);

/* The name of the outermost archive that a name leads into, or NULL. */
const char *haul_outermost_archive(const char *name);

/*
 * Whether a file's content is that of an archive, and not of a document that is built as one.  If
 * so, names may lead into it whatever its suffix.  A stream is consumed, and has to be an archive.
 */
bool haul_is_archive(const char *name);

/* Whether the first `length` bytes of a name stand for an archive that has been listed. */
bool haul_names_archive(const char *name, size_t length);

#endif
