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
    {"restore", haul_restore_command, "restore one of pg_dump's archives into a database"},
    {"clone", haul_clone_command, "copy a whole database from another server"},
    {"sniff", haul_sniff_command, "show a file's dialect, and a table that would hold it"},
    {"pgbench-init", haul_pgbench_command, "create and fill pgbench's tables"},
};

static haul_exit
print_help(void)
{
    printf("pg_haul loads files into PostgreSQL, and dumps tables to files.\n\n"
           "Usage:\n  pg_haul COMMAND [OPTION]...\n\nCommands:\n");
    for (size_t i = 0; i < haul_lengthof(commands); i++)
        printf("  %-14s%s\n", commands[i].name, commands[i].summary);
    printf("\nOptions:\n"
           "  --help        show this help; \"pg_haul COMMAND --help\" shows a command's\n"
           "  --version     show the version\n"
           "\nExamples:\n"
           "  pg_haul load orders.csv -d shop --create\n"
           "  pg_haul dump -d shop -t orders -o orders.csv.zst\n");
    return HAUL_EXIT_OK;
}

int
main(int argc, char **argv)
{
    haul_interrupt_install();
    if (argc < 2)
        haul_throw_usage("no command was given");
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-?") == 0)
        return (int) print_help();
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0)
    {
        printf("pg_haul %s\n", HAUL_VERSION);
        return HAUL_EXIT_OK;
    }
    for (size_t i = 0; i < haul_lengthof(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return (int) commands[i].run(argc - 1, argv + 1);

    /* The word is cut short, since it may be a connection string with a password. */
    haul_throw_usage("\"%.*s\" is not a command", (int) strcspn(argv[1], "=:"), argv[1]);
}
