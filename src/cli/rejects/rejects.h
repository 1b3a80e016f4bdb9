/*
 * rejects.h: what becomes of a bad row: it ends the load, or is saved along with the reason.
 */
#ifndef HAUL_REJECTS_H
#define HAUL_REJECTS_H

#include "cli/commands/load/load.h"

/* What is remembered of an input once it is closed. */
typedef struct haul_origin
{
    const char *name;
    const char *unit;    /* "line" or "row" */
    haul_buffer heading; /* what a file of its rows must start with */
    char *layout;        /* equal for inputs with one heading whose rows can share a file */

    /* How a file of its rows is to be read; see record.h. */
    char *options, *spellings;
} haul_origin;

typedef struct haul_fault
{
    const haul_origin *origin;
    uint64_t line;       /* where the row begins, or 0 if that is not known */
    const char *column;  /* or NULL */
    const char *state;   /* the server's SQLSTATE, or NULL */
    const char *message; /* with any "detail:" and "hint:" lines */
} haul_fault;

_Noreturn void haul_die_at(haul_exit status, const haul_fault *fault);

typedef struct haul_rejects haul_rejects;

haul_rejects *haul_rejects_create(haul_load *load);

/* Saves the row's bytes.  Dies without --rejects, or past --max-rejects.  Any thread. */
void haul_reject(haul_rejects *rejects, const haul_fault *fault, const char *row, size_t length);

/* Puts the files safely on disk.  This comes before each commit, so that no bad row is lost. */
void haul_rejects_secure(haul_rejects *rejects);

/* After the load: says where the rejected rows are, and returns the exit status. */
haul_exit haul_rejects_report(const haul_rejects *rejects);

/* For the ledger: what the files hold, as text from malloc (NULL if there are none). */
char *haul_rejects_mark(const haul_rejects *rejects);

/*
 * Goes on from an earlier run's mark, dropping what that run saved after its last commit.  If that
 * run is unfinished, dies rather than write over anything else.
 */
void haul_rejects_resume(haul_rejects *rejects, const char *mark, bool unfinished);

#endif
