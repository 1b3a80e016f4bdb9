/*
 * to_text.h: makes text of cells that a format gives as numbers or in binary.  Any thread.
 */
#ifndef HAUL_SEND_TO_TEXT_H
#define HAUL_SEND_TO_TEXT_H

#include "cli/send/send_plan.h"

/* The text reads the same under any settings.  Fails if a value is not valid for its type. */
bool haul_spell_cells(const haul_strand *strand, haul_cell *cells, size_t count, haul_arena *arena,
                      haul_error *error);

#endif
