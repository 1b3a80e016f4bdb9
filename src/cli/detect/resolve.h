/*
 * resolve.h: chooses each field's date order and decimal mark.
 */
#ifndef HAUL_DETECT_RESOLVE_H
#define HAUL_DETECT_RESOLVE_H

#include "cli/detect/detector.h"

/* Whether the field's rule does not follow from its stats so far, but might from more rows. */
bool haul_in_doubt(const haul_detector *detector, size_t field);

/* Completes the profile's rules from the stats, or throws if some value has two readings. */
void haul_resolve(haul_detector *detector);

#endif
