/*
 * summary.h: words what detection has found.
 */
#ifndef HAUL_DETECT_SUMMARY_H
#define HAUL_DETECT_SUMMARY_H

#include "cli/detect/detector.h"

/* Sets the profile's summary, and its charset to what all passes so far have shown. */
void haul_summarise(haul_detector *detector);

#endif
