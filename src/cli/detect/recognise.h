/*
 * recognise.h: the first step of detection: what kind of file this is.
 */
#ifndef HAUL_DETECT_RECOGNISE_H
#define HAUL_DETECT_RECOGNISE_H

#include "cli/detect/detector.h"

/* Sets the profile's compression, format and encoding, and checks that the options suit them. */
void haul_recognise(haul_detector *detector, const char *path);

#endif
