/*
 * keys.h: matches the keys of a format whose rows name their own values, such as JSON Lines.
 */
#ifndef HAUL_DETECT_KEYS_H
#define HAUL_DETECT_KEYS_H

#include "cli/detect/detector.h"

/*
 * Sets up the detector's key map, and the profile's fields: the columns that any key could fill.
 * This reads on until the rows have shown each name in --columns, and each column of a merge's key.
 */
void haul_match_keys(haul_detector *detector, const haul_column_list *target);

#endif
