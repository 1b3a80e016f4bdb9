/*
 * keys.h: matches the keys of a format whose rows name their own values, such as JSON Lines.
 */
#ifndef HAUL_SNIFF_KEYS_H
#define HAUL_SNIFF_KEYS_H

#include "cli/sniff/findings.h"

/* Has a reader that was just opened ask the command about keys, if its format has any. */
void haul_keys_guide(haul_findings *found);

#endif
