/*
 * xz.h: the two compressions that libarchive undoes, xz and bzip2.
 */
#ifndef HAUL_ARCHIVE_XZ_H
#define HAUL_ARCHIVE_XZ_H

#include "cli/input/unpacker.h"

/* These do not use the input file, so their functions may be given NULL for it. */
extern const haul_unpacker haul_xz_unpacker, haul_bzip2_unpacker;

#endif
