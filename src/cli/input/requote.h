/*
 * requote.h: puts the file's own text into a server's error that quotes a respelled date.
 */
#ifndef HAUL_SNIFF_REQUOTE_H
#define HAUL_SNIFF_REQUOTE_H

#include "cli/input/spelling.h"

/*
 * Keeps a value as written, for an error that arrives after its row has been freed.  The oldest
 * values give way to new ones.  Any thread.
 */
void haul_requote_keep(haul_cell value);

/*
 * The message, from malloc, with a quoted date in ISO form spelled as the row has it.  Without a
 * row, the kept values are searched.  Any thread.
 */
char *haul_requote(const char *message, const char *row, size_t length);

#endif
