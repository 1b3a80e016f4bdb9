/*
 * folder_listing.h: the entries of one folder, and which of them hold no rows.
 *
 * A *marker* is an entry that a known program leaves beside its data, such as _SUCCESS.
 */
#ifndef HAUL_INPUT_FOLDER_LISTING_H
#define HAUL_INPUT_FOLDER_LISTING_H

#include "cli/common/text.h"

/* The path of a folder's entry, in the arena.  A folder of "" is the current one. */
const char *haul_path_in(haul_arena *arena, const char *folder, const char *name);

/*
 * A file's path from the root, in the arena, without the parts that are empty or ".".  Links are
 * not resolved.  It starts with a slash, even if it is a URL.
 */
const char *haul_whole_path(haul_arena *arena, const char *path);

/*
 * The names of a folder's entries in order, in the arena.  Throws if it is an unfinished dump,
 * unless that has tables which are one file each and the caller takes such whole files.
 */
haul_strings haul_list_folder(haul_arena *arena, const char *folder, bool takes_whole_files);

/* Whether an entry is hidden or a marker. */
bool haul_is_passed_over(const char *path);

/* Says why such an entry is passed over.  Markers are counted, and only the first few are named. */
void haul_pass_over(haul_arena *arena, const char *path, size_t *marker_count);

/* Says how many markers have not been named, if any. */
void haul_report_other_markers(size_t marker_count);

#endif
