/*
 * program.h: running one of PostgreSQL's programs, such as pg_restore, and reading its output.
 *
 * No shell is involved.  A program ends when the command does, however the command ends.
 */
#ifndef HAUL_RESTORE_PROGRAM_H
#define HAUL_RESTORE_PROGRAM_H

#include "cli/common/text.h"

typedef struct haul_program haul_program;

typedef struct haul_program_call
{
    const char *bindir;             /* where the program is; NULL for PATH */
    const char *const *arguments;   /* the program's name first, and NULL last */
    const char *const *environment; /* further "NAME=value", and NULL last; or NULL */
    const haul_buffer *input;       /* what the program reads as standard input; or NULL */
    bool is_verbose;                /* drop its messages, other than warnings and errors */
} haul_program_call;

/* Starts a program, or throws.  The program is a remembered resource, whose release kills it. */
haul_program *haul_program_start(const haul_program_call *call);

/* Reads up to `size` bytes of the standard output, and returns how many; 0 at its end. */
size_t haul_program_read(haul_program *program, char *data, size_t size);

/*
 * Waits for a program whose output has ended, and frees it.  If the program has failed, throws with
 * what it wrote to standard error; otherwise each line of that becomes a warning.
 */
void haul_program_finish(haul_program *program);

/* Does all three, and appends the output to a buffer. */
void haul_program_run(const haul_program_call *call, haul_buffer *output);

#endif
