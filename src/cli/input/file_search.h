/*
 * file_search.h: expands an argument into the files that it stands for.
 *
 * An argument is a file, a folder, an archive or a glob, in any location.
 */
#ifndef HAUL_INPUT_FILE_SEARCH_H
#define HAUL_INPUT_FILE_SEARCH_H

#include "cli/input/file_place.h"

typedef enum haul_search_goal
{
    HAUL_SEARCH_FILES,
    HAUL_SEARCH_TABLES,     /* the entries of a folder of tables, whatever they are */
    HAUL_SEARCH_TABLE_FILES /* the files of one such entry, of which none may be left out */
} haul_search_goal;

typedef struct haul_file_search
{
    haul_search_goal goal;
    bool recursive;
    bool may_match_nothing;        /* which is otherwise an error for a glob */
    const char *rejects;           /* the name for --rejects, which must be no input; or NULL */
    const haul_strings *arguments; /* all of them, or NULL: these are not missed when passed over */
    haul_arena *arena;             /* for the results */

    /* The results, in order of name within each folder. */
    haul_strings paths;
    haul_file_place *places; /* one for each path */
    bool has_swept;          /* by a glob or by --recursive, so arguments may overlap unnoticed */
} haul_file_search;

/*
 * Adds what an argument stands for to the results, and says why it passes over anything.  The
 * argument must be from haul_public_name().  Returns false if it is a folder or a glob, and true if
 * it is a file or an archive.  Throws if something cannot be read, or is an unfinished dump.
 */
bool haul_search_files(haul_file_search *search, const char *argument);

/* After the last argument: keeps only the first of each file that such overlapping ones lead to. */
void haul_search_drop_repeats(haul_file_search *search);

/* Whether two names stand for one file or folder.  Standard input equals only itself. */
bool haul_is_same_file(const char *path, const char *other);

#endif
