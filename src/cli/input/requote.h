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

/* Stand-ins for the log that a load will own. */
typedef struct haul_date_log haul_date_log;
#define haul_date_log_create() ((haul_date_log *) NULL)
#define haul_date_log_requote(log, message, row, length) ((void) (log), haul_requote(message, row, length))

#endif
