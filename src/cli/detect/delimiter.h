/*
 * delimiter.h: finds the delimiter and the quoting of a delimited file.
 */
#ifndef HAUL_DETECT_DELIMITER_H
#define HAUL_DETECT_DELIMITER_H

#include "cli/detect/detector.h"

/*
 * Sets the profile's dialect as CSV, and leaves the detector's sample taken in it; or throws.
 * target may be NULL.
 */
void haul_find_dialect(haul_detector *detector, const haul_column_list *target);

#endif
