/*
 * main.c: the pg_haul command's entry point, and its table of commands.
 */
#include "cli/commands/commands.h"
#include "cli/common/flags.h"
#include "cli/common/interrupt.h"

#include <stdio.h>

static const struct
{
    const char *name;
    haul_exit (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"load", haul_load_command, "load files, or another server's rows, into a table"},
    {"dump", haul_dump_command, "write a table or a query to a file"},
    {"sniff", haul_sniff_command, "show a file's dialect, and a table that would hold it"},
    {"pgbench-init", haul_pgbench_command, "create and fill pgbench's tables"},
    {NULL, NULL, NULL},
};

static haul_exit
print_help(void)
{
    printf("pg_haul loads files into PostgreSQL, and dumps tables to files.\n\n"
           "Usage:\n  pg_haul COMMAND [OPTION]...\n\nCommands:\n");
    for (size_t i = 0; commands[i].name != NULL; i++)
        printf("  %-14s%s\n", commands[i].name, commands[i].summary);
    printf("\nOptions:\n"
           "  --help        show this help; \"pg_haul COMMAND --help\" shows a command's\n"
           "  --version     show the version\n"
           "\nExamples:\n"
           "  pg_haul load orders.csv -d shop --create\n"
           "  pg_haul dump -d shop -t orders -o orders.csv.zst\n");
    return HAUL_EXIT_OK;
}

/* Runs the command that the first argument names. */
static haul_exit
run_command(int argc, char **argv)
{
    if (argc == 0)
        haul_throw_usage("no command was given");
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-?") == 0)
        return print_help();
    if (strcmp(argv[0], "--version") == 0 || strcmp(argv[0], "-V") == 0)
    {
        printf("pg_haul %s\n", HAUL_VERSION);
        return HAUL_EXIT_OK;
    }
    for (size_t i = 0; commands[i].name != NULL; i++)
        if (strcmp(argv[0], commands[i].name) == 0)
            return commands[i].run(argc, argv);

    /* The word is cut short, since it may be a connection string with a password. */
    haul_throw_usage("\"%.*s\" is not a command", (int) strcspn(argv[0], "=:"), argv[0]);
}

int
main(int argc, char **argv)
{
    haul_interrupt_install();
    return (int) run_command(argc - 1, argv + 1);
}
