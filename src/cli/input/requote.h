/*
 * requote.h: puts the file's own text into a server's error that quotes a normalized date.
 */
#ifndef HAUL_INPUT_REQUOTE_H
#define HAUL_INPUT_REQUOTE_H

#include "core/base.h"

/*
 * The dates that the server may refuse, as they were written, for an error that arrives after its
 * row has been freed.  A load has one log, which outlasts its readers.  Any thread may use it.
 */
typedef struct haul_date_log haul_date_log;

/* An empty log, which free() releases. */
haul_date_log *haul_date_log_create(void);

/* Keeps a value as written.  The oldest values give way to new ones. */
void haul_date_log_add(haul_date_log *log, haul_cell value);

/*
 * Returns a copy of the server's message, from malloc, in which a quoted ISO date is spelled as the
 * input had it.  That spelling is looked for in the `length` bytes at `row`, or in the log if row
 * is NULL.
 */
char *haul_date_log_requote(haul_date_log *log, const char *message, const char *row,
                            size_t length);

#endif
