/*
 * flags.c: getopt_long and --help, driven by the commands' tables.
 */
#include "cli/common/flags.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define MOST_FLAGS 96
#define HELP_COLUMN 32

/* getopt_long() returns a flag's letter or, for a flag without one, this plus its index. */
#define FIRST_LONG_CODE 256

/* All of a command's flags in one list, with getopt_long()'s two descriptions of them. */
typedef struct flag_index
{
    size_t count;
    const haul_flag *flags[MOST_FLAGS];
    void *structs[MOST_FLAGS]; /* the struct that each flag sets */
    struct option options[MOST_FLAGS + 1];
    const char *values[MOST_FLAGS]; /* each flag's latest value, or NULL */
    bool repeated[MOST_FLAGS];      /* the flag was given different values */
    char letters[2 * MOST_FLAGS + 2];
} flag_index;

/* The command line is parsed once in a process. */
static const char *command_name = "";
static bool help_wanted;

static const haul_flag json_flag[] = {
    {"json", 0, HAUL_FLAG_SWITCH, 0, NULL, "print the summary, or the error, as JSON"}, {0}};
static const haul_flag quiet_flag[] = {
    {"quiet", 'q', HAUL_FLAG_SWITCH, 0, NULL, "print only warnings and errors"}, {0}};
static const haul_flag help_flag[] = {{"help", 0, HAUL_FLAG_SWITCH, 0, NULL, "show this help"},
                                      {0}};
static const haul_flag_group general_groups[] = {{"General", json_flag, &haul_json_wanted},
                                                 {NULL, quiet_flag, &haul_quiet},
                                                 {NULL, help_flag, &help_wanted},
                                                 {0}};

void
haul_throw_usage(const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    haul_throw(HAUL_EXIT_USAGE, "%s\nhint: Try \"pg_haul %s%s--help\".", text, command_name,
               *command_name != '\0' ? " " : "");
}

/* Prints the part of --help for a list of groups. */
static void
print_groups(const haul_flag_group *group)
{
    for (; group->flags != NULL; group++)
    {
        if (group->title != NULL)
            printf("\n%s:\n", group->title);
        for (const haul_flag *flag = group->flags; flag->name != NULL; flag++)
        {
            int width = flag->letter != 0 ? printf("  -%c, ", flag->letter) : printf("      ");

            width += printf("--%s", flag->name);
            if (flag->value_name != NULL)
                width += printf("=%s", flag->value_name);
            if (width + 2 > HELP_COLUMN)
                printf("\n%*s%s\n", HELP_COLUMN, "", flag->help);
            else
                printf("%*s%s\n", HELP_COLUMN - width, "", flag->help);
        }
    }
}

/* Adds the flags of a list of groups to the index. */
static void
index_groups(flag_index *index, const haul_flag_group *group)
{
    for (; group->flags != NULL; group++)
        for (const haul_flag *flag = group->flags; flag->name != NULL; flag++)
        {
            size_t at = index->count++;
            bool has_value = flag->value_name != NULL;
            char *letter = index->letters + strlen(index->letters);

            haul_assert(at < MOST_FLAGS);
            index->flags[at] = flag;
            index->structs[at] = group->values;
            index->options[at] =
                (struct option){flag->name, has_value ? required_argument : no_argument, NULL,
                                flag->letter != 0 ? flag->letter : FIRST_LONG_CODE + (int) at};
            letter[0] = flag->letter;
            letter[1] = flag->letter != 0 && has_value ? ':' : '\0';
        }
}

/* Reads a whole number that is not negative. */
static bool
parse_number(const char *value, int64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoll(value, &end, 10);
    return errno == 0 && end != value && *end == '\0' && *number >= 0;
}

int
haul_choice_position(const char *words, const char *value)
{
    for (int position = 1; *words != '\0'; position++)
    {
        size_t length = strcspn(words, "|");

        if (strlen(value) == length && strncasecmp(words, value, length) == 0)
            return position;
        words += length + (words[length] == '|');
    }
    return 0;
}

const char *
haul_flag_set(const haul_flag *flag, void *values, const char *value)
{
    void *field = (char *) values + flag->offset;

    switch (flag->kind)
    {
        case HAUL_FLAG_SWITCH:
            *(bool *) field = true;
            break;
        case HAUL_FLAG_TEXT:
            *(const char **) field = value;
            break;
        case HAUL_FLAG_LIST:
            haul_strings_add(field, value);
            break;
        case HAUL_FLAG_COUNT:
            return parse_number(value, field) ? NULL : "a whole number";
        case HAUL_FLAG_CHOICE:
            *(int *) field = haul_choice_position(flag->value_name, value);
            return *(int *) field > 0 ? NULL : flag->value_name;
        case HAUL_FLAG_CUSTOM:
            return flag->parse(field, value);
    }
    return NULL;
}

/* Stores the value that the command line gives a flag, and notes whether it replaces another. */
static void
take_flag(flag_index *index, size_t at, const char *value)
{
    const char *valid = haul_flag_set(index->flags[at], index->structs[at], value);

    if (valid != NULL)
        haul_throw_usage("--%s takes %s, not \"%s\"", index->flags[at]->name, valid, value);
    index->repeated[at] |= index->values[at] != NULL && strcmp(index->values[at], value) != 0;
    index->values[at] = index->options[at].has_arg == no_argument ? NULL : value;
}

/*
 * Deals with an option that was given twice with different values.  As in psql, the last value
 * usually counts, so that a wrapper script's settings can be overridden.  For options such as
 * --table this throws, because the user probably means both values.
 */
static void
check_repetition(const haul_flag *flag)
{

    if (flag->kind == HAUL_FLAG_LIST || strstr(flag->help, "(repeatable)") != NULL)
        return;
    if (haul_choice_position("table|query|from|from-table|from-query|output|key|columns|where",
                             flag->name))
        haul_throw_usage("--%s may be given only once", flag->name);
    haul_notice("--%s is given more than once; the last one counts", flag->name);
}

/* Reports an option that getopt_long() refused.  Its value is left out: it could be a password. */
static _Noreturn void
refuse_option(int code, const char *argument)
{
    char letter[] = {'-', (char) optopt, '\0'};
    bool is_long = strncmp(argument, "--", 2) == 0;
    const char *name = is_long ? argument : letter;

    haul_throw_usage(code == ':' ? "%.*s needs a value" : "%.*s is not a valid option",
                     (int) strcspn(name, "="), name);
}

haul_strings
haul_parse_flags(const haul_usage *usage, int argc, char **argv)
{
    flag_index index = {.letters = ":"};
    int code;

    command_name = argv[0];
    index_groups(&index, usage->groups);
    index_groups(&index, general_groups);

    opterr = 0;
    while ((code = getopt_long(argc, argv, index.letters, index.options, NULL)) != -1)
    {
        size_t at = 0;

        while (at < index.count && index.options[at].val != code)
            at++;
        if (at < index.count)
            take_flag(&index, at, optarg);
        else if (strcmp(argv[optind - 1], "-?") == 0)
            help_wanted = true;
        else
            refuse_option(code, argv[optind - 1]);
    }
    if (help_wanted)
    {
        printf("%s\n\nUsage:\n  pg_haul %s\n", usage->about, usage->synopsis);
        print_groups(usage->groups);
        print_groups(general_groups);
        printf("\nExamples:\n%s", usage->examples);
        exit(HAUL_EXIT_OK);
    }
    for (size_t at = 0; at < index.count; at++)
        if (index.repeated[at])
            check_repetition(index.flags[at]);
    return (haul_strings){(const char **) argv + optind, (size_t) (argc - optind)};
}
