/*
 * backslash.h: finds out what a delimited file's backslashes mean.
 */
#ifndef HAUL_SNIFF_BACKSLASH_H
#define HAUL_SNIFF_BACKSLASH_H

#include "cli/detect/findings.h"

/* Whether the file is in COPY's text format; HAUL_DETECT if it could be CSV with other values. */
haul_choice haul_is_copy_text(haul_findings *found, const haul_sample *sample, bool has_header);

/* Whether a backslash at `at`, before `end`, starts an escape of a file taken for that format. */
bool haul_is_copy_escape(const haul_findings *found, const char *at, const char *end);

/* Recognises the CSV that MySQL writes.  This may change the dialect and take the sample anew. */
void haul_find_mysql_escapes(haul_findings *found, haul_sample *sample);

#endif
