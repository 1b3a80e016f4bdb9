/*
 * disambiguate.h: keeps the start of a dumped text or CSV file from misleading a load.
 */
#ifndef HAUL_DUMP_DISAMBIGUATE_H
#define HAUL_DUMP_DISAMBIGUATE_H

#include "cli/commands/dump/encoder.h"

/*
 * Quotes or escapes fields in the first rows of the file where a load would otherwise detect the
 * wrong format.  is_whole says that no rows follow.
 */
void haul_disambiguate_start(const haul_dump_encoder *encoder, haul_buffer *start, bool is_whole);

#endif
