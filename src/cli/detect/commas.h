/*
 * commas.h: tells numbers with commas from lists.
 */
#ifndef HAUL_DETECT_COMMAS_H
#define HAUL_DETECT_COMMAS_H

#include "cli/detect/detector.h"

/*
 * After a scan for a new table: marks the fields whose commas could as well separate a list.
 * `chosen` says which columns have their type from --type.
 */
void haul_judge_commas(haul_detector *detector, const bool *chosen);

#endif
