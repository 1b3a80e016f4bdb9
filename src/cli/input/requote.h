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
 * The message, from malloc, with a quoted date in ISO form written as the row has it.  If row is
 * NULL, the log is searched.
 */
char *haul_date_log_requote(haul_date_log *log, const char *message, const char *row,
                            size_t length);

#endif
