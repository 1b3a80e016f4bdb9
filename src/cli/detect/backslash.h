/*
 * backslash.h: finds out what a delimited file's backslashes mean, from the detector's start and
 * sample.
 */
#ifndef HAUL_DETECT_BACKSLASH_H
#define HAUL_DETECT_BACKSLASH_H

#include "cli/detect/detector.h"

/* Whether the file is in COPY's text format; HAUL_DETECT if it could be CSV with other values. */
haul_choice haul_is_copy_text(haul_detector *detector, bool has_header);

/* Recognises the CSV that MySQL writes.  This may change the dialect and take the sample anew. */
void haul_find_mysql_escapes(haul_detector *detector);

#endif
