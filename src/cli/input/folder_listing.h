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

/* The names of a folder's entries in order, in the arena.  Throws if it is an unfinished dump. */
haul_strings haul_list_folder(haul_arena *arena, const char *folder);

/* Whether an entry's own name shows that it is hidden or a marker. */
bool haul_is_passed_over(const char *name);

/* Says why such an entry is passed over.  Markers are counted, and only the first few are named. */
void haul_pass_over(haul_arena *arena, const char *path, size_t *marker_count);

/* Says how many markers have not been named, if any. */
void haul_report_other_markers(size_t marker_count);

#endif
