/*
 * layout.h: finds how a delimited file is laid out.
 */
#ifndef HAUL_DETECT_LAYOUT_H
#define HAUL_DETECT_LAYOUT_H

#include "cli/detect/detector.h"

/* Sets the dialect, the header, the lines above it and the field count.  target may be NULL. */
void haul_find_layout(haul_detector *detector, const haul_column_list *target);

#endif
