/*
 * storage.h: the locations that hold their own bytes: local files, URLs and objects in S3.
 *
 * These functions are those of location.h, except that they know nothing of what lies within a
 * file.  A routine that looks into files, as for an archive, reaches them through here.
 */
#ifndef HAUL_INPUT_STORAGE_H
#define HAUL_INPUT_STORAGE_H

#include "cli/input/location.h"

bool haul_storage_examine(const char *name, haul_location_status *status);
bool haul_storage_list(const char *folder, haul_strings *names);
haul_location *haul_storage_open(const char *name);

#endif
