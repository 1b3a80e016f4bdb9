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
    HAUL_FLAG_CHOICE /* int: the position, from 1, of the word in a value_name like "skip|update" */
} haul_flag_kind;

/* A table ends with {0}. */
typedef struct haul_flag
{
    const char *name; /* without the dashes */
    char letter;      /* or 0 */
    haul_flag_kind kind;
    size_t offset;          /* offsetof the field */
    const char *value_name; /* for --help; NULL for a switch */
    const char *help;       /* up to 66 characters */
} haul_flag;

typedef struct haul_flag_group
{
    const char *title; /* NULL continues the group before */
    const haul_flag *flags;
    void *values; /* the struct that the offsets are in */

    /* In place of flags and values: haul_file_option_table, and the options that it sets. */
    const struct haul_file_option *file_flags;
    struct haul_file_options *file_options;
} haul_flag_group;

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

/* Dies with HAUL_EXIT_USAGE and a pointer to the command's --help. */
_Noreturn void haul_die_usage(const char *format, ...) haul_printf(1);

#endif
