/*
 * flags.c: getopt_long and --help, driven by the commands' tables.
 */
#include "cli/common/flags.h"

#include "cli/detect/sniff.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define MOST_FLAGS 96
#define FIRST_LONG_CODE 256
#define HELP_COLUMN 32

typedef struct flag_index
{
    size_t count;
    const haul_flag_group *groups[MOST_FLAGS];
    size_t positions[MOST_FLAGS];
    struct option options[MOST_FLAGS + 1];
    const char *values[MOST_FLAGS]; /* the last that each was given, or NULL */
    bool repeated[MOST_FLAGS];      /* with different values */
    char letters[2 * MOST_FLAGS + 2];
} flag_index;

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
haul_die_usage(const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    haul_die(HAUL_EXIT_USAGE, "%s\nhint: Try \"pg_haul %s%s--help\".", text, command_name,
             *command_name != '\0' ? " " : "");
}

static bool
is_group(const haul_flag_group *group)
{
    return group->flags != NULL || group->file_flags != NULL;
}

/* The group's flag at that position; past the last, one without a name. */
static haul_flag
flag_at(const haul_flag_group *group, size_t position)
{
    const haul_file_option *option;

    if (group->flags != NULL)
        return group->flags[position];
    option = &group->file_flags[position];
    return (haul_flag){.name = option->name, .value_name = option->argument, .help = option->help};
}

static void
print_groups(const haul_flag_group *group)
{
    for (; is_group(group); group++)
    {
        haul_flag flag;

        if (group->title != NULL)
            printf("\n%s:\n", group->title);
        for (size_t i = 0; (flag = flag_at(group, i)).name != NULL; i++)
        {
            int width = flag.letter != 0 ? printf("  -%c, ", flag.letter) : printf("      ");

            width += printf("--%s", flag.name);
            if (flag.value_name != NULL)
                width += printf("=%s", flag.value_name);
            if (width + 2 > HELP_COLUMN)
                printf("\n%*s%s\n", HELP_COLUMN, "", flag.help);
            else
                printf("%*s%s\n", HELP_COLUMN - width, "", flag.help);
        }
    }
}

static void
print_help(const haul_usage *usage)
{
    printf("%s\n\nUsage:\n  pg_haul %s\n", usage->about, usage->synopsis);
    print_groups(usage->groups);
    print_groups(general_groups);
    printf("\nExamples:\n%s", usage->examples);
}

static void
index_groups(flag_index *index, const haul_flag_group *group)
{
    haul_flag flag;

    for (; is_group(group); group++)
        for (size_t i = 0; (flag = flag_at(group, i)).name != NULL; i++)
        {
            size_t at = index->count++;
            bool has_value = flag.value_name != NULL;
            char *letter = index->letters + strlen(index->letters);

            if (at == MOST_FLAGS)
                abort();
            index->groups[at] = group;
            index->positions[at] = i;
            index->options[at] =
                (struct option){flag.name, has_value ? required_argument : no_argument, NULL,
                                flag.letter != 0 ? flag.letter : FIRST_LONG_CODE + (int) at};
            letter[0] = flag.letter;
            letter[1] = flag.letter != 0 && has_value ? ':' : '\0';
        }
}

static int64_t
parse_number(const haul_flag *flag, const char *value)
{
    char *end;
    int64_t number;

    errno = 0;
    number = strtoll(value, &end, 10);
    if (errno != 0 || end == value || *end != '\0' || number < 0)
        haul_die_usage("--%s takes a whole number, not \"%s\"", flag->name, value);
    return number;
}

static int
parse_choice(const haul_flag *flag, const char *value)
{
    const char *word = flag->value_name;

    for (int position = 1; *word != '\0'; position++)
    {
        size_t length = strcspn(word, "|");

        if (strlen(value) == length && strncasecmp(word, value, length) == 0)
            return position;
        word += length + (word[length] == '|');
    }
    haul_die_usage("--%s takes %s, not \"%s\"", flag->name, flag->value_name, value);
}

static void
store(const haul_flag *flag, void *field, const char *value)
{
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
            *(int64_t *) field = parse_number(flag, value);
            break;
        case HAUL_FLAG_CHOICE:
            *(int *) field = parse_choice(flag, value);
            break;
    }
}

static void
take(const haul_flag_group *group, size_t position, const char *value)
{
    haul_flag flag = flag_at(group, position);
    const char *valid;

    if (group->flags != NULL)
        store(&flag, (char *) group->values + flag.offset, value);
    else if ((valid = group->file_flags[position].set(group->file_options, value)) != NULL)
        haul_die_usage("--%s takes %s, not \"%s\"", flag.name, valid, value != NULL ? value : "");
}

/*
 * Deals with an option that was given before with another value.  Wrappers override settings that
 * way, as with psql.  But a second table or file is meant as one more, which cannot be done.
 */
static void
check_repetition(haul_flag flag)
{
    static const char *const naming_data[] = {"table",      "query",  "from", "from-table",
                                              "from-query", "output", "key",  "columns"};

    if (flag.kind == HAUL_FLAG_LIST || strstr(flag.help, "(repeatable)") != NULL)
        return;
    for (size_t i = 0; i < haul_lengthof(naming_data); i++)
        if (strcmp(flag.name, naming_data[i]) == 0)
            haul_die_usage("--%s may be given only once", flag.name);
    haul_notice("--%s is given more than once; the last one counts", flag.name);
}

/* Names the option without its value, which could be a password. */
static _Noreturn void
die_of_option(int code, const char *argument)
{
    char letter[] = {'-', (char) optopt, '\0'};
    bool is_long = strncmp(argument, "--", 2) == 0;
    const char *name = is_long ? argument : letter;

    haul_die_usage(code == ':' ? "%.*s needs a value" : "%.*s is not a valid option",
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
        {
            take(index.groups[at], index.positions[at], optarg);
            index.repeated[at] |= index.values[at] != NULL && strcmp(index.values[at], optarg) != 0;
            index.values[at] = index.options[at].has_arg == no_argument ? NULL : optarg;
        }
        else if (strcmp(argv[optind - 1], "-?") == 0)
            help_wanted = true;
        else
            die_of_option(code, argv[optind - 1]);
    }
    if (help_wanted)
    {
        print_help(usage);
        exit(HAUL_EXIT_OK);
    }
    for (size_t at = 0; at < index.count; at++)
        if (index.repeated[at])
            check_repetition(flag_at(index.groups[at], index.positions[at]));
    return (haul_strings){(const char **) argv + optind, (size_t) (argc - optind)};
}
