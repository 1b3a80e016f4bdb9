/*
 * spell.h: makes text of cells that a format gives as numbers or in binary.  Any thread.
 */
#ifndef HAUL_SPELL_H
#define HAUL_SPELL_H

#include "cli/load/feed.h"

/* The text reads the same under any settings.  Fails if a value is not valid for its type. */
bool haul_spell_cells(const haul_strand *strand, haul_cell *cells, size_t count, haul_arena *arena,
                      haul_error *error);

#endif
