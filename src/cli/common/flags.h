/*
 * flags.h: command-line options, declared in tables that both parse them and make --help.
 *
 * A table describes the fields of one struct, so commands can share a table and its struct.
 */
#ifndef HAUL_FLAGS_H
#define HAUL_FLAGS_H

#include "cli/common/text.h"

/* Each kind, and the type of its field.  A field keeps its value unless the flag is given. */
typedef enum haul_flag_kind
{
    HAUL_FLAG_SWITCH, /* bool */
    HAUL_FLAG_TEXT,   /* const char * */
    HAUL_FLAG_LIST,   /* haul_strings; the flag may be repeated */
    HAUL_FLAG_COUNT,  /* int64_t, not negative */
    HAUL_FLAG_CHOICE, /* int: the position, from 1, of the word in a value_name like "a|b" */
    HAUL_FLAG_CUSTOM  /* whatever the flag's `parse` sets */
} haul_flag_kind;

/* A table ends with {0}. */
typedef struct haul_flag
{
    const char *name; /* without the dashes */
    char letter;      /* or 0 */
    haul_flag_kind kind;
    size_t offset;          /* offsetof the field */
    const char *value_name; /* for --help; NULL for a switch */
    const char *help;       /* up to 66 characters; "(repeatable)" in it allows several values */

    /* For HAUL_FLAG_CUSTOM: stores a value in the field, and returns as haul_flag_set() does. */
    const char *(*parse)(void *field, const char *value);
} haul_flag;

/* A table of flags, with the struct that it sets and its heading in --help. */
typedef struct haul_flag_group
{
    const char *title; /* NULL continues the group before */
    const haul_flag *flags;
    void *values; /* the struct that the offsets are in */
} haul_flag_group;

/* All that a command says about its arguments. */
typedef struct haul_usage
{
    const char *synopsis;          /* "load FILE... [OPTION]..." */
    const char *about;             /* a sentence or a few lines */
    const haul_flag_group *groups; /* ending with {0} */
    const char *examples;          /* lines, each indented by two spaces */
} haul_usage;

/*
 * Parses a command's arguments (argv[0] is its name) and returns those that are not flags.  Every
 * command also gets --json, --quiet and --help.  Does not return after --help or a mistake.
 */
haul_strings haul_parse_flags(const haul_usage *usage, int argc, char **argv);

/*
 * Stores one flag's value, which is NULL for a switch, in the struct that its table describes.
 * Returns NULL on success.  For a bad value, returns a phrase that describes the valid ones, such
 * as "a whole number".
 */
const char *haul_flag_set(const haul_flag *flag, void *values, const char *value);

/* The position, from 1, of a value among words like "skip|update", in any case; or 0. */
int haul_choice_position(const char *words, const char *value);

/* Throws with HAUL_EXIT_USAGE and a pointer to the command's --help. */
_Noreturn void haul_throw_usage(const char *format, ...) haul_printf(1);

#endif
