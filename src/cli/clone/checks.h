/*
 * checks.h: what would make a clone differ from what the user expects, found before it begins.
 *
 * The source must have its snapshot and its list of tables.
 */
#ifndef HAUL_CLONE_CHECKS_H
#define HAUL_CLONE_CHECKS_H

#include "cli/clone/source.h"

/* Throws if a -n or a -t selects nothing, and warns of partitions that they leave out. */
void haul_clone_check_selection(haul_clone_source *source);

/* Throws if a setting of the target would make it read the source's text as other values. */
void haul_clone_check_settings(const haul_clone_source *source, PGconn *target);

#endif
