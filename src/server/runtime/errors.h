/*
 * errors.h: carries errors between the server and code that knows nothing of the server's.
 */
#ifndef HAUL_SERVER_RUNTIME_ERRORS_H
#define HAUL_SERVER_RUNTIME_ERRORS_H

#include "pg_haul/format.h"

/* Raises an error that the core or a format has returned, as the server's ERROR. */
__attribute__((noreturn)) void haul_raise(const haul_error *error);

/* Raises the server's "out of memory", after a malloc of the core's has failed. */
__attribute__((noreturn)) void haul_raise_out_of_memory(void);

/*
 * Returns a format's error in the database's encoding, for haul_raise().  A format that has
 * HAUL_FORMAT_UTF8 quotes its input in UTF-8; what cannot be converted becomes question marks.
 */
const haul_error *haul_format_error(const haul_format *format, const haul_error *error);

/*
 * Runs call(argument), and returns the error that it raised, or NULL.  This keeps the server's
 * longjmp from passing through a format's code.  Nothing is rolled back, so unless the call took no
 * lock or other resource, the caller must raise that error again, or another.
 */
ErrorData *haul_hold_error(void (*call)(void *), void *argument);

#endif
