/*
 * schema_dump.h: has pg_dump write an archive of all that is not a table's rows.
 */
#ifndef HAUL_CLONE_SCHEMA_DUMP_H
#define HAUL_CLONE_SCHEMA_DUMP_H

#include "cli/clone/source.h"

/*
 * Runs pg_dump under the source's snapshot, and returns a path at which this process and its
 * children can open the archive.  The file has no name, and so vanishes with the process.
 */
const char *haul_clone_dump_schema(haul_clone_source *source, const char *bindir);

#endif
