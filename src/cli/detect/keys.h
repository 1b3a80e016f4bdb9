/*
 * keys.h: matches the keys of a format whose rows name their own values, such as JSON Lines.
 */
#ifndef HAUL_SNIFF_KEYS_H
#define HAUL_SNIFF_KEYS_H

#include "cli/detect/sniff.h"

/*
 * As haul_match().  The fields are the columns that any key could fill.  This reads on until the
 * rows have shown each name in --columns, and each column of a merge's key.
 */
bool haul_keys_match(struct haul_findings *found, const haul_target *target, haul_problem *problem);

/* Has a reader that was just opened ask the command about keys, if its format has any. */
void haul_keys_guide(struct haul_findings *found);

/* Once any input has ended: warns of keys that were left out, and of columns that none filled. */
void haul_keys_warn(const haul_input *input);

#endif
