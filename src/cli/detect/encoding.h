/*
 * encoding.h: finds a text file's character encoding.
 */
#ifndef HAUL_DETECT_ENCODING_H
#define HAUL_DETECT_ENCODING_H

#include "cli/detect/detector.h"

/* Sets the profile's charset from --encoding and the detector's start, or throws. */
void haul_find_encoding(haul_detector *detector);

#endif
