/*
 * scan_values.h: reads rows ahead of the load, for what their values show.
 */
#ifndef HAUL_DETECT_SCAN_VALUES_H
#define HAUL_DETECT_SCAN_VALUES_H

#include "cli/detect/detector.h"

typedef struct haul_scan_goal
{
    bool infers_types;    /* all rows and all loaded fields count, for a new table */
    bool tolerant;        /* bad rows are passed over */
    bool first_is_chosen; /* --type names the first field, so no footnote can widen it */
} haul_scan_goal;

/*
 * Fills in the detector's stats, from the start of the file and from more while a date or number
 * field is in doubt; or from all of it, to infer types.  The fields must be bound.
 */
void haul_scan_values(haul_detector *detector, const haul_scan_goal *goal);

#endif
