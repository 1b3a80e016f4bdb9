/*
 * rejects.h: what becomes of a bad row: it fails the load, or is saved along with the reason.
 *
 * Bad rows are found elsewhere: by the row reader, by send/bisect.c and send/precheck.c, and by the
 * merge.  Each comes to haul_reject() as a haul_bad_row, with its bytes as the input
 * had them.  rejects.c chooses a file for the row and writes a line of reasons; reject_file.c does
 * the writing.  docs/command.md describes the files.
 *
 * The hazard is a row that is neither in the table nor in a file.  So haul_rejects_sync() comes
 * before every commit, and a load that commits in steps stores a "mark" of the files with each one,
 * from which a later run continues them.
 *
 * Any thread may call haul_reject().  The other functions are for the load's own thread, while no
 * rows are being sent.
 */
#ifndef HAUL_REJECTS_REJECTS_H
#define HAUL_REJECTS_REJECTS_H

#include "cli/db/server_error.h"
#include "cli/input/row_lines.h"
#include "cli/input/row_reader.h"

/* What is remembered of an input, since a merge or a commit can refuse a row after it is closed. */
typedef struct haul_origin
{
    char *name;
    const char *unit;          /* "line" or "row" */
    haul_row_lines *row_lines; /* see haul_row_reader; or NULL */
    haul_reject_format format;
    struct haul_date_log *date_log; /* the load's dates as they were written; see requote.h */
    struct haul_origin *older;
} haul_origin;

/* A row that cannot be loaded: where it came from, and why it was refused. */
typedef struct haul_bad_row
{
    const haul_origin *origin;
    uint64_t line; /* where the row begins, or 0 if that is not known */
    haul_row_error error;
} haul_bad_row;

/* Throws 'FILE, line N, column "C": message', with HAUL_EXIT_DATA. */
_Noreturn void haul_throw_bad_row(const haul_bad_row *row);

typedef struct haul_rejects_options
{
    const char *path;  /* or NULL, if a bad row fails the load */
    int64_t most_rows; /* --max-rejects; negative for no limit */
    bool in_steps;     /* the load may commit more than once, or continue one that did */
    bool dry_run;
    uint64_t earlier_rows; /* those of other tables, which count against most_rows */

    /* Some inputs have KEY=VALUE folders, which the heading of a file does not show. */
    bool has_folders;
} haul_rejects_options;

typedef struct haul_rejects haul_rejects;

/* Checks that the files can be written.  The result is a remembered resource (see failure.h). */
haul_rejects *haul_rejects_create(const haul_rejects_options *options);

/*
 * Frees a haul_rejects that the caller has had forgotten as a resource.  Files that were to be
 * published, and have not been, vanish.
 */
void haul_rejects_free(void *resource);

/*
 * Notes what is needed of an input to report or save its rows.  Also sets reader->date_log, so that
 * messages can quote dates as the input wrote them.  `columns` are the table's.  The result lasts
 * as long as `rejects`.
 */
const haul_origin *haul_rejects_add_input(haul_rejects *rejects, haul_row_reader *reader,
                                          const haul_column *columns);

/* Saves a bad row's bytes and the reason.  Throws without --rejects, or past --max-rejects. */
void haul_reject(haul_rejects *rejects, const haul_bad_row *row, const char *bytes, size_t length);

/* Puts the files safely on disk and under their names.  Call this before each commit. */
void haul_rejects_sync(haul_rejects *rejects);

/* How many rows this run has rejected. */
uint64_t haul_rejects_count(const haul_rejects *rejects);

/* Says where the rejected rows are.  Returns whether this run, or one that it continues, has any.
 */
bool haul_rejects_report(const haul_rejects *rejects);

/*
 * Returns the mark of the files, from malloc: text with their lengths and checksums, which the load
 * history keeps.  Returns NULL if there are no files that a later run could continue.
 */
char *haul_rejects_mark(const haul_rejects *rejects);

/*
 * Continues the files of an earlier run's mark, dropping what that run saved after its last commit.
 * `unfinished` says that the earlier run stopped within an input.  Its files are then the only
 * record of its bad rows, so this throws if they have changed or --dry-run would replace them.  A
 * finished run's files may be replaced like any others.
 */
void haul_rejects_resume(haul_rejects *rejects, const char *mark, bool unfinished);

#endif
