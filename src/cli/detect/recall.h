/*
 * recall.h: reads a file of rejects as the input was read that its rows came from.
 *
 * input/record.h describes the record that this takes.
 */
#ifndef HAUL_DETECT_RECALL_H
#define HAUL_DETECT_RECALL_H

#include "cli/detect/detector.h"

/* For a file of rejects: completes the profile's options from the record, and keeps its rules. */
void haul_recall_options(haul_detector *detector, const char *path);

/* The number of fields that the input had, or 0 without a record. */
size_t haul_recalled_width(const haul_detector *detector);

/*
 * Sets a field's date order or decimal mark from the record, and with the first field the file's
 * traits.  False if the record has no rule for the field.
 */
bool haul_recall_rule(haul_detector *detector, size_t field);

#endif
