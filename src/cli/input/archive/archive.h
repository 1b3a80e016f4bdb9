/*
 * archive.h: the members of a zip or tar archive that lies in any location; and an overview of
 * archive/.
 *
 *     archive_location.c   makes "data.zip/dir/a.csv" a name like any other
 *     archive.c            recognises an archive, has it listed, and opens its members
 *     tar.c, zip.c         list and read the two formats
 *     listing.c            the members' names, and the limits
 *     spool.c              keeps members that could not be read again cheaply
 *     xz.c                 xz and bzip2, around a tar or around a single file
 *     library.c            gives libarchive its input, and words its errors
 *
 * A load reads the start of each file several times, may read all of it three times, and takes the
 * files in an order of its own.  libarchive only goes forward.  To keep the time linear, a member's
 * bytes are therefore in one of three places; see haul_member_place.
 *
 * The hazard is a part of an archive that passes for the whole.  libarchive forgives much damage,
 * so tar.c, zip.c and xz.c each check how their input ends.
 */
#ifndef HAUL_ARCHIVE_ARCHIVE_H
#define HAUL_ARCHIVE_ARCHIVE_H

#include "cli/input/archive/listing.h"

/*
 * Lists the archive that `file` holds, or returns NULL if its content is not that of an archive.
 * Throws if the archive is damaged or past a limit.  If `file` is itself a member, the limits hold
 * for both archives together, and the outer one must stay open.
 *
 * `name` is for messages.  `spool` may be shared by many archives, or be NULL for one of the
 * archive's own.  The archive does not keep `file`.
 */
haul_file_archive *haul_file_archive_open(haul_location *file, const char *name,
                                          haul_byte_spool *spool);

/* Frees an archive, which may be NULL.  The type suits haul_resource_remember(). */
void haul_file_archive_close(void *self);

/*
 * Opens a member as a file, or throws.  Its read_at() does not throw, is fastest in order, and
 * fails before the last bytes if the checksum is wrong.  Close it before the archive.
 *
 * `file` holds the archive, and may be NULL for a member that is HAUL_MEMBER_SPOOLED.  It must stay
 * open as long as the result, which closes it if owns_file is set and this does not throw.
 */
haul_location *haul_member_open(haul_file_archive *archive, haul_member *member,
                                haul_location *file, bool owns_file);

#endif
