/*
 * bind.h: gives each field of a file its column and its role.
 */
#ifndef HAUL_DETECT_BIND_H
#define HAUL_DETECT_BIND_H

#include "cli/detect/detector.h"

/* Sets the profile's columns and blank rules from column_of.  It may be called again. */
void haul_bind(haul_detector *detector, const haul_column_list *target);

/* Warns of a column whose values the server reads by its own settings, despite an option. */
void haul_warn_of_idle_options(haul_file_profile *profile);

#endif
