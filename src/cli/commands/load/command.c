/*
 * command.c: "pg_haul load", of one table or of a folder of them.
 */
#include "cli/commands/commands.h"
#include "cli/commands/load/summary.h"
#include "cli/commands/load/tables.h"
#include "cli/common/progress.h"

#include <stdlib.h>

typedef struct load_command
{
    haul_load_options options;
    haul_login login;
    bool has_rejects;
} load_command;

static void
load_tables(void *argument)
{
    load_command *command = argument;

    command->has_rejects = haul_load_tables(&command->options, &command->login);
}

static bool
load_table(load_command *command, double started, haul_failure *failure)
{
    const haul_load_options *options = &command->options;
    haul_load_result result;

    if (!haul_load_table(options, &command->login, &result, failure))
        return false;
    haul_print_load_summary(
        started,
        &(haul_load_summary){options, &result, options->files.count - result.files_loaded_before});
    free(result.table);
    command->has_rejects = result.has_rejects;
    return true;
}

haul_exit
haul_load_command(int argc, char **argv)
{
    double started = haul_now();
    load_command command = {0};
    haul_failure failure = {0};

    haul_load_options_parse(&command.options, &command.login, argc, argv);
    if (!(command.options.tables ? haul_try(load_tables, &command, &failure)
                                 : load_table(&command, started, &failure)))
        haul_exit_with_failure(&failure);
    return command.has_rejects ? HAUL_EXIT_REJECTS : HAUL_EXIT_OK;
}
